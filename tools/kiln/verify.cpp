// `kiln verify`: whether .kir files keep the rules of the language, and those of a target if one is named.
#include "commands.hpp"
#include "files.hpp"
#include "json.hpp"
#include "kiln/compiler/pipeline.hpp"
#include "kiln/compiler/uniformity.hpp"
#include "targets.hpp"

namespace kiln::inspector {

bool verify(const VerifyOptions& options) {
  const std::optional<Target> target =
      options.target.empty() ? std::nullopt : std::optional(choose_target(options.target));
  Json verdicts = Json::array();
  bool all_pass = true;
  for (const std::string& path : options.files) {
    Json& verdict = verdicts.emplace_back(Json{{"path", path}, {"ok", true}});
    try {
      const ir::Function function = read_kernel(path);
      verify_uniformity(function, target.value_or(Target{}).subgroup_size);
      if (target) lower(function, *target);
      if (!options.as_json) fmt::print("{}: ok\n", path);
    } catch (const Error& error) {
      all_pass = false;
      verdict.update({{"ok", false},
                      {"file", error.file()},
                      {"line", error.line()},
                      {"column", error.column()},
                      {"cause", error.cause()}});
      fmt::print(stderr, "{}{}\n", error.file() == path ? "" : path + ": ", explain(error));
    }
  }
  if (options.as_json) print_json({{"files", verdicts}});
  return all_pass;
}

}  // namespace kiln::inspector
