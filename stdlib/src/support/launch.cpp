#include "launch.hpp"

namespace kiln::stdlib {

Handle Number::handle(Site /*site*/) const { return std::get<Handle>(launch_->recorded_.at(index_)); }

View<> Memory::view() const { return std::get<View<>>(launch_->recorded_.at(index_)); }

TileMap TiledMemory::map() const { return std::get<TileMap>(launch_->recorded_.at(index_)); }

Launch::Launch(std::string_view name) : kernel_{std::string(name), {}, std::string()} {
  kernel_.key->reserve(128);
  arguments_.reserve(24);
}

Number Launch::number(Scalar value) {
  arguments_.emplace_back(value);
  return {*this, static_cast<int>(arguments_.size()) - 1};
}

Memory Launch::memory(const Tensor& x, bool writable) {
  arguments_.emplace_back(x, writable);
  return {*this, static_cast<int>(arguments_.size()) - 1};
}

TiledMemory Launch::tiled_memory(const Tiles& tiles, bool writable) {
  arguments_.emplace_back(tiles, writable);
  return {*this, static_cast<int>(arguments_.size()) - 1};
}

const Formula& Launch::fixed(const Formula& formula) {
  if (fixed(formula.identity) == nullptr) kernel_.key.reset();
  return formula;  // NOLINT(bugprone-return-const-ref-from-parameter): a formula outlives its launch
}

void Launch::run(const Client& client, const Grid& grid, const std::function<void()>& body) {
  kernel_.body = [&](Arguments& given) {
    recorded_.clear();
    for (const Argument& argument : arguments_) {
      if (std::holds_alternative<Scalar>(argument.value)) {
        recorded_.emplace_back(given.scalar().handle());
      } else if (std::holds_alternative<Tiles>(argument.value)) {
        recorded_.emplace_back(given.tiles());
      } else {
        recorded_.emplace_back(given.tensor());
      }
    }
    body();
  };
  client.launch(kernel_, grid, arguments_);
}

}  // namespace kiln::stdlib
