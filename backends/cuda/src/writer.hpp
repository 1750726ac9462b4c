// The state that the parts of the CUDA C++ generator share: the text so far, and where each value's lanes are.
//
// Vectors are scalarised. A lane is a whole C++ variable, or some bytes of a 32-bit word, so that narrow data stays
// packed from load to store. Ops that only move lanes write no code.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "kiln/ir/fail.hpp"
#include "kiln/ir/function.hpp"

namespace kiln::cuda {

using ir::Attribute;
using ir::Op;
using ir::Value;

/// The C++ type of a lane. The narrow floats are their bits.
std::string_view c_type(DType dtype);
std::string literal(Scalar scalar);

/// An expression, and the type that chooses its register class in inline PTX.
struct Typed {
  DType dtype;
  std::string code;
};

class Writer {
 public:
  Writer(const ir::Function& function, const Target& target) : function(function), target(target) {}

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    body_.append(2 * depth_, ' ');
    fmt::format_to(std::back_inserter(body_), format, std::forward<Args>(args)...);
    body_ += '\n';
  }
  /// Writes `head {`, what `body` writes, and `}`.
  template <class Body>
  void block(std::string_view head, Body&& body) {
    line("{} {{", head);
    ++depth_;
    body();
    --depth_;
    line("}}");
  }

  /// Declares a variable, and gives its name.
  std::string let(DType dtype, std::string_view initial);
  /// `instruction result, inputs...;` for an instruction with no side effect. Gives the result's name.
  std::string ptx(DType result, std::string_view instruction, std::initializer_list<Typed> inputs);
  /// Inline PTX that keeps its place among memory accesses. The variables are `%0` on, and the inputs follow them.
  void ordered_ptx(std::string_view text, std::span<const Typed> inputs = {}, std::span<const Typed> variables = {});

  /// The one name of an array, an object or a scalar.
  std::string name(Value value) const { return lane(value, 0); }
  Typed typed(Value value, int i = 0) const { return {function.type(value).dtype, lane(value, i)}; }
  std::string lane(Value value, int i) const;
  /// The value's bytes as u32 expressions; the last may have room to spare.
  std::vector<std::string> words(Value value) const;
  /// Words for a narrow vector that fills them, and lanes for the rest: the form that variables and PTX take.
  std::vector<Typed> registers(Value value) const;
  static bool is_packed(ir::Type type) {
    return type.dtype != DType::boolean && size_of(type.dtype) < 4 && type.bytes() % 4 == 0;
  }

  void define(Value value, const std::vector<std::string>& lanes);
  void define_words(Value value, const std::vector<std::string>& words);
  void define_registers(Value value, const std::vector<std::string>& registers);
  /// A value made of the listed lanes of others.
  void define_moved(Value value, std::span<const std::pair<Value, int>> lanes);

  /// The 32-bit address in shared memory of an element of an array, or of a barrier.
  Typed shared_address(Value array, std::string_view offset) const;

  const std::string& body() const { return body_; }

  const ir::Function& function;
  const Target& target;
  std::string globals;  // what stands before the kernel

 private:
  struct Lane {
    std::string code;
    int byte = whole;  // where it starts, if `code` is a word
  };
  static constexpr int whole = -1;

  std::string body_;
  int depth_ = 1;
  int variables_ = 0;
  ir::ValueMap<std::vector<Lane>> lanes_;
};

// Each writes one instruction of its family.
void write_lanewise(Writer& writer, Value value);
void write_memory(Writer& writer, Value value);
void write_matrix(Writer& writer, Value value);
void write_async(Writer& writer, Value value);

/// What barrier objects and tile maps need done before the kernel's first instruction.
void write_async_prologue(Writer& writer);

}  // namespace kiln::cuda
