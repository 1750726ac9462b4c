#include "launch.hpp"

#include <fmt/ranges.h>

#include <set>

#include "subgroup.hpp"

namespace kiln::interpreter {
namespace {

using ir::Attribute;

/// Clusters run one after another, unless they wait: then, up to this many run side by side.
constexpr std::size_t max_resident_clusters = 32;

}  // namespace

Group::Group(Launch& launch, Cluster& cluster, int rank) : launch(launch), cluster(cluster), rank(rank) {
  const Program& program = launch.program;
  shared.resize(program.shared_bytes);
  for (int first = 0; first < program.function.group_size(); first += program.subgroup_size) {
    cluster.subgroups.push_back(subgroups.emplace_back(std::make_unique<Subgroup>(*this, first)).get());
  }
}

Group::~Group() = default;

void Group::start(u32 group) {
  const Program& program = launch.program;
  id = group;
  shared_defined.assign(shared.size(), std::byte{0});
  shared_cells.assign(shared.size() / program.shared_granule, {});
  barriers.clear();
  for (const int arrivals : program.barrier_arrivals) barriers.push_back({arrivals});
  async_fences.assign(program.function.group_size(), 0);
  assumed_values.clear();
  deliveries.clear();
  launch.releases.erase(launch.releases.lower_bound({shared.data(), 0}),
                        launch.releases.lower_bound({shared.data() + shared.size(), 0}));
  for (const auto& subgroup : subgroups) subgroup->start();
}

bool Group::has_ended() const { return std::ranges::all_of(subgroups, &Subgroup::has_ended); }

Cluster::Cluster(Launch& launch) {
  for (int rank = 0; rank < launch.program.function.cluster_size; ++rank) groups.emplace_back(launch, *this, rank);
}

Launch::Launch(const Program& program, const Dispatch& dispatch) : program(program), dispatch(dispatch) {
  find_buffers();
  watch_written_buffers();
}

void Launch::find_buffers() {
  for (const ArrayDeclaration& declaration : program.arrays) {
    Array& buffer = buffers.emplace_back(Array{declaration.instruction, declaration.instruction->type.bytes()});
    if (!ir::is_argument(declaration.instruction->op)) continue;
    std::memcpy(&buffer.address, &dispatch.arguments[declaration.offset], sizeof(Address));
    // Views that overlap cannot be told apart, so a buffer may reach all that hold its element 0.
    for (const auto& [region, writes] : dispatch.uses) {
      if (region.bytes == 0) continue;
      const Allocation& allocation = Allocation::of(region);
      const auto offset = static_cast<i64>(buffer.address - allocation.address);
      if (offset < region.offset || offset >= region.offset + region.bytes) continue;
      buffer.data = allocation.data + offset;
      if (allocation.defined) buffer.defined = &allocation.defined[offset];
      buffer.bounds = {
          std::min(buffer.bounds.first, (region.offset - offset) / buffer.element_bytes),
          std::max(buffer.bounds.last, (region.offset + region.bytes - offset) / buffer.element_bytes - 1)};
    }
  }
}

/// Buffers that overlap share their cells, one for each of the smallest elements among them.
void Launch::watch_written_buffers() {
  const auto begin = [](const Array* buffer) { return buffer->data + buffer->bounds.first * buffer->element_bytes; };
  const auto end = [](const Array* buffer) { return buffer->data + (buffer->bounds.last + 1) * buffer->element_bytes; };
  std::vector<Array*> sorted;
  for (Array& buffer : buffers) {
    if (buffer.data == nullptr) continue;
    const bool is_report = buffer.declaration->attribute(Attribute::argument) < 0;
    if (!is_report) sorted.push_back(&buffer);
  }
  std::ranges::sort(sorted, {}, begin);

  for (auto first = sorted.begin(), last = first; first != sorted.end(); first = last) {
    const std::byte* reach = end(*first);
    int granule = 8;
    bool is_written = false;
    for (; last != sorted.end() && begin(*last) < reach; ++last) {
      reach = std::max<const std::byte*>(reach, end(*last));
      granule = std::min(granule, (*last)->element_bytes);
      is_written |= (*last)->declaration->attribute<bool>(Attribute::writable);
    }
    if (!is_written) continue;
    Cell* cells = cells_.emplace_back(make_zeroed<Cell>((reach - begin(*first)) / granule)).get();
    for (Array* buffer : std::span(first, last)) {
      buffer->cells = cells + (buffer->data - begin(*first)) / granule;
      buffer->cells_per_element = buffer->element_bytes / granule;
    }
  }
}

void Launch::run() {
  const u64 group_count = u64{dispatch.groups[0]} * dispatch.groups[1] * dispatch.groups[2];
  if (group_count >= every_group) {
    fail(ErrorKind::unsupported, "{} groups are past the interpreter's limit of {}", group_count, every_group - 1);
  }
  std::deque<Cluster> storage;
  std::vector<Cluster*> resident, spare;
  u32 next_group = 0;
  int stuck_turns = 0;  // one is not enough: a subgroup that spins may have woken one that does not
  for (bool is_waiting = true; next_group < group_count || !resident.empty();) {
    const bool has_room = next_group < group_count && resident.size() < max_resident_clusters;
    if (has_room && (is_waiting || resident.empty())) {
      if (spare.empty()) spare.push_back(&storage.emplace_back(*this));
      resident.push_back(spare.back());
      spare.pop_back();
      for (Group& group : resident.back()->groups) group.start(next_group++);
      ++changes;
    }

    const u64 changes_before = changes, polls_before = polls;
    bool is_stuck = true;
    std::erase_if(resident, [&](Cluster* cluster) {
      for (Subgroup* subgroup : cluster->subgroups) is_stuck &= !subgroup->run();
      if (!std::ranges::all_of(cluster->groups, &Group::has_ended)) return false;
      spare.push_back(cluster);
      return true;
    });
    is_waiting = changes == changes_before && (is_stuck || polls != polls_before);
    stuck_turns = is_stuck && is_waiting && !has_room ? stuck_turns + 1 : 0;
    if (stuck_turns == 2) report_deadlock(resident);
  }
  if (deferred) throw Error(*deferred);
}

void Launch::report_deadlock(std::span<Cluster* const> clusters) const {
  std::vector<std::string> waits;
  std::set<const Step*> seen;
  Site site;
  for (const Cluster* cluster : clusters) {
    for (const Subgroup* subgroup : cluster->subgroups) {
      const Step* step = subgroup->current_step();
      if (!seen.insert(step).second) continue;
      waits.push_back(subgroup->describe_wait());
      if (site.file == nullptr && step != nullptr) site = step->instruction->site;
    }
  }
  fail(ErrorKind::hazard, site, "kernel '{}': deadlock: {}", program.function.name, fmt::join(waits, "; "));
}

std::array<i64, 3> Launch::coordinates(u32 group) const {
  const auto [x, y, z] = dispatch.groups;
  return {group % x, group / x % y, group / x / y};
}

std::string Launch::describe(u32 group) const {
  if (dispatch.groups[1] == 1 && dispatch.groups[2] == 1) return fmt::format("group {}", group);
  return fmt::format("group ({})", fmt::join(coordinates(group), ", "));
}

u32 Launch::matrix_unit_actor(u32 thread) const { return program.function.group_size() + thread / role_mma_threads; }

u32 Launch::barrier_actor(u32 barrier) const { return matrix_unit_actor(program.function.group_size()) + 1 + barrier; }

}  // namespace kiln::interpreter
