// The backend's code generator, and the targets that stand in for devices.
#pragma once

#include "kiln/runtime/backend.hpp"

namespace kiln::vulkan {

class SpirvGenerator final : public CodeGenerator {
 public:
  std::string version() const override;
  std::vector<Target> targets() const override;
  std::string compile(const ir::Function& function, const Target& target) const override;

  std::vector<std::string> formats() const override { return {"spirv"}; }
  /// Validates the module, and disassembles it.
  std::string emit(const ir::Function& function, const Target& target, std::string_view format) const override;
};

/// What every device that the backend accepts can do.
Target minimal_target();

}  // namespace kiln::vulkan
