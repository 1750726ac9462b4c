// What a compiled kernel exports: the contract between the code generator and the device.
#pragma once

#include <cstddef>

#include "kiln/ir/dtype.hpp"

namespace kiln::cpu {

/// Part of the binary's version: raise it when anything here changes.
inline constexpr int entry_version = 1;

/// Runs the groups from `first_x` up to `stop_x`, at least one, of the row at `y` and `z`. `groups` is the grid's size.
using Entry = void (*)(const std::byte* arguments, std::byte* scratch, const u32* groups, i64 first_x, i64 stop_x,
                       i64 y, i64 z);
inline constexpr const char* entry_symbol = "kernel";
enum class Parameter : u8 { arguments, scratch, groups, first_x, stop_x, y, z };

/// An i64: the bytes of scratch memory that the entry needs.
inline constexpr const char* scratch_symbol = "scratch_bytes";
inline constexpr i64 scratch_alignment = 4096;

}  // namespace kiln::cpu
