// The dynamic layer under `launch<f>`: a kernel whose argument list is known only at run time.
//
//   Kernel scale{"scale", [](Arguments& arguments) {
//     Val factor = arguments.scalar();
//     View x = arguments.tensor();
//     x[global_id()] *= factor;
//   }};
//   ir::Function function = record(scale, specs, grid, target);
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "kiln/compiler/async.hpp"

namespace kiln {

/// A kernel's arguments, each taken once and in order.
class Arguments {
 public:
  using Argument = std::variant<Handle, AnyView, TileMap>;

  explicit Arguments(std::vector<Argument> arguments) : arguments_(std::move(arguments)) {}

  int remaining() const { return static_cast<int>(arguments_.size() - next_); }
  Val<Dyn> scalar(Site site = Site::here());
  View<Dyn> tensor(Site site = Site::here());
  TileMap tiles(Site site = Site::here());

 private:
  template <class T>
  const T& take(Site site);

  std::vector<Argument> arguments_;
  std::size_t next_ = 0;
};

struct Kernel {
  std::string name;
  std::function<void(Arguments&)> body;
  /// Kernels of one name and key must record the same IR. With no key, a kernel is recorded at every launch.
  std::optional<std::string> key;
};

/// Runs the kernel's body once, and gives the verified IR that it recorded, numbered in program order.
ir::Function record(const Kernel& kernel, std::span<const ArgumentSpec> arguments, const GridSpec& grid,
                    const Target& target);

/// The spec that an instruction for which `ir::is_argument` holds was recorded from.
ArgumentSpec spec_of(const ir::Instruction& argument);

}  // namespace kiln
