#include "driver.hpp"

namespace kiln::cuda {
namespace {

std::string describe(const Driver& api, CUresult result) {
  const char* name = "CUDA_ERROR";
  const char* text = "unknown error";
  api.error_name(result, &name);
  api.error_string(result, &text);
  return fmt::format("{} ({})", text != nullptr ? text : "", name != nullptr ? name : "");
}

Driver open_driver() {
  const Driver api;
  if (const CUresult result = api.init(0); result != CUDA_SUCCESS) {
    fail(ErrorKind::unavailable, "the NVIDIA driver does not start: {}", describe(api, result));
  }
  int version = 0;
  api.driver_version(&version);
  if (version / 1000 < CUDA_VERSION / 1000) {
    fail(ErrorKind::unavailable, "the NVIDIA driver is for CUDA {}, and Kiln was built for CUDA {}", version / 1000,
         CUDA_VERSION / 1000);
  }
  return api;
}

}  // namespace

const Driver& driver() {
  static const Driver api = open_driver();
  return api;
}

void throw_driver_error(CUresult result, std::string_view doing) {
  fail(result == CUDA_ERROR_OUT_OF_MEMORY ? ErrorKind::out_of_memory : ErrorKind::device, "CUDA failed to {}: {}",
       doing, describe(driver(), result));
}

}  // namespace kiln::cuda
