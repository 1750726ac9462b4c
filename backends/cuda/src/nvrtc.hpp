// CUDA C++ to PTX and machine code, through NVRTC, found at run time.
#pragma once

#include <string>

namespace kiln::cuda {

enum class NvrtcOutput { cubin, ptx, resource_report };

/// Both throw `ErrorKind::unavailable` if NVRTC is not installed.
std::string nvrtc_version();
std::string run_nvrtc(const std::string& source, const std::string& architecture, NvrtcOutput output);

}  // namespace kiln::cuda
