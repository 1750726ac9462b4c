// A user's function of device values, as the library's kernels take it. `elementwise` and `reduce` make one from a
// lambda.
//
//   Formula add = Formula::of<2>([](auto a, auto b) { return a + b; });
#pragma once

#include <functional>
#include <span>

#include "kiln/compiler/value.hpp"

namespace kiln {

struct Formula {
  using Values = std::span<const Val<Dyn>>;

  std::function<Val<Dyn>(Values)> apply;
  /// Equal for formulas that record the same IR. Null for one that captures, which is recorded at every call.
  const void* identity = nullptr;

  template <std::size_t Arity, class F>
  static Formula of(F function) {
    const auto apply = [function](Values values) {
      return [&]<std::size_t... I>(std::index_sequence<I...>) -> Val<Dyn> {
        return function(values[I]...);
      }(std::make_index_sequence<Arity>{});
    };
    if constexpr (std::is_pointer_v<F>) {
      return {apply, reinterpret_cast<const void*>(function)};
    } else {
      static char one_for_each_type;
      return {apply, std::is_empty_v<F> ? &one_for_each_type : nullptr};
    }
  }
};

}  // namespace kiln
