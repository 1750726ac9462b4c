// IR as lines that know their instructions. Values are named by their handles, which passes keep, so two listings of
// one kernel compare exactly and in linear time.
#pragma once

#include <string>
#include <vector>

#include "kiln/ir/function.hpp"

namespace kiln::inspector {

struct Line {
  ir::Value owner;  // the instruction that the line is, or that it closes a scope of; none in the frame
  std::string text;
  Site site;
};
using Listing = std::vector<Line>;

Listing list(const ir::Function& function);

/// The lines that went, with '-', and those that came, with '+', amid a few that stayed. Empty if nothing changed.
Listing diff(const Listing& before, const Listing& after);

enum class Source : bool { omit, show };

/// With `Source::show`, a comment with the source's line stands before the instructions that came from it.
std::string to_string(const Listing& listing, Source source);

}  // namespace kiln::inspector
