// A launch whose arguments are declared where they are worked out. The host gets a ticket for each, which the kernel's
// body, run only when the kernel is new, uses as the device value. Whatever else the body reads must be `fixed`.
//
//   Launch launch("scale");
//   const Number factor = launch.number(2.0f);
//   const Memory x = launch.output(tensor);
//   const int lanes = launch.fixed(4);
//   launch.run(client, grid, [&] { x.view().write(0, x.view().read(0, lanes) * factor); });
#pragma once

#include "kiln/compiler/dsl.hpp"
#include "kiln/runtime/client.hpp"
#include "kiln/stdlib/formula.hpp"

namespace kiln::stdlib {

class Launch;

/// A scalar argument.
class Number {
 public:
  using ElementType = Dyn;

  Number(const Launch& launch, int index) : launch_(&launch), index_(index) {}
  Handle handle(Site = {}) const;

 private:
  const Launch* launch_;
  int index_;
};

/// A tensor argument.
class Memory {
 public:
  Memory(const Launch& launch, int index) : launch_(&launch), index_(index) {}
  View<> view() const;

 private:
  const Launch* launch_;
  int index_;
};

/// A tensor argument that is copied in boxes.
class TiledMemory {
 public:
  TiledMemory(const Launch& launch, int index) : launch_(&launch), index_(index) {}
  TileMap map() const;

 private:
  const Launch* launch_;
  int index_;
};

class Launch {
 public:
  explicit Launch(std::string_view name);
  Launch(const Launch&) = delete;

  Number number(Scalar value);
  Number number(DType dtype, i64 value) { return number({dtype, static_cast<u64>(value)}); }
  Memory input(const Tensor& x) { return memory(x, false); }
  Memory output(const Tensor& x) { return memory(x, true); }
  TiledMemory input(const Tiles& tiles) { return tiled_memory(tiles, false); }
  TiledMemory output(const Tiles& tiles) { return tiled_memory(tiles, true); }

  /// Makes a value part of the kernel's identity.
  template <class T>
    requires std::has_unique_object_representations_v<T>
  T fixed(T value) {
    if (kernel_.key) kernel_.key->append(reinterpret_cast<const char*>(&value), sizeof value);
    return value;
  }
  const Formula& fixed(const Formula& formula);

  void run(const Client& client, const Grid& grid, const std::function<void()>& body);

 private:
  friend class Number;
  friend class Memory;
  friend class TiledMemory;

  Memory memory(const Tensor& x, bool writable);
  TiledMemory tiled_memory(const Tiles& tiles, bool writable);

  Kernel kernel_;
  std::vector<Argument> arguments_;
  std::vector<std::variant<Handle, View<>, TileMap>> recorded_;
};

}  // namespace kiln::stdlib
