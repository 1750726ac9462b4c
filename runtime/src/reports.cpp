#include "reports.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <cstdio>

#include "kiln/ir/fail.hpp"
#include "kiln/ir/report.hpp"

namespace kiln::detail {
namespace {

namespace report = ir::report;
using Source = ReportSources::Source;

/// Null if the kernel was launched in the lowered form, which no longer has the instruction.
const Source* source_of(const ReportSources& sources, u64 tag) {
  const ReportSources::Kernel* kernel = sources.find(report::kernel_of(tag));
  if (kernel == nullptr) return nullptr;
  const auto found = kernel->sources.find(report::instruction_of(tag));
  return found == kernel->sources.end() ? nullptr : &found->second;
}

Error decode_fault(const ReportSources& sources, std::span<const u64> log) {
  const u64 tag = log[report::fault_tag];
  const ReportSources::Kernel* kernel = sources.find(report::kernel_of(tag));
  const std::string name = kernel != nullptr ? kernel->name : "?";
  const Source* source = source_of(sources, tag);
  const Site site = source != nullptr && !source->file.empty() ? Site{source->file.c_str(), source->line} : Site{};
  if (source != nullptr && source->op == ir::Op::assertion) {
    return {ErrorKind::assertion, fmt::format("kernel '{}': assertion failed: {}", name, source->text), site};
  }
  return {ErrorKind::out_of_bounds,
          fmt::format("kernel '{}': index {} is out of bounds for size {}{}", name,
                      static_cast<i64>(log[report::fault_index]), static_cast<i64>(log[report::fault_size]),
                      source != nullptr ? "" : ", or an assertion failed"),
          site};
}

/// Appends one record's line, and gives the words after it.
std::span<const u64> decode_line(const Source& source, std::span<const u64> words, std::string& out) {
  std::string_view text = source.text;
  for (const ir::Type type : source.operands) {
    const std::size_t hole = std::min(text.find("{}"), text.size());
    out += text.substr(0, hole);
    text.remove_prefix(std::min(hole + 2, text.size()));
    std::vector<Scalar> lanes;
    for (; std::ssize(lanes) < type.lanes && !words.empty(); words = words.subspan(1)) {
      lanes.emplace_back(type.dtype, words.front());
    }
    const std::string values = fmt::to_string(fmt::join(lanes, ", "));
    out += type.lanes == 1 ? values : "[" + values + "]";
  }
  out += text;
  out += '\n';
  return words;
}

/// Gives how many words of the log may not be zero.
std::size_t print_lines(const ReportSources& sources, std::span<const u64> log) {
  std::string out;
  bool dropped = log[report::prints_dropped] != 0;
  std::span<const u64> rest = log.subspan(report::first_print);
  while (!rest.empty() && rest.front() != 0) {
    const Source* source = source_of(sources, rest.front());
    dropped |= source == nullptr;
    rest = source != nullptr ? decode_line(*source, rest.subspan(1), out) : rest.last(0);
  }
  if (dropped) out += "kiln: some printed lines were dropped; print less, or wait for the stream more often\n";
  std::fwrite(out.data(), 1, out.size(), stdout);
  if (!out.empty()) std::fflush(stdout);
  return dropped ? log.size() : log.size() - rest.size();
}

}  // namespace

u32 ReportSources::add(const ir::Function& recorded) {
  Kernel kernel{recorded.name, {}};
  ir::walk(recorded, [&](ir::Value value, const ir::Instruction& instruction) {
    const ir::Op op = instruction.op;
    if (op != ir::Op::check && op != ir::Op::assertion && op != ir::Op::print) return;
    const Site site = instruction.site;
    Source source{op, instruction.text, site.file != nullptr ? site.file : "", site.line, {}};
    if (op == ir::Op::print) {
      for (const ir::Value operand : instruction.operands) source.operands.push_back(recorded.type(operand));
    }
    kernel.sources.emplace(static_cast<u32>(value), std::move(source));
  });
  const std::scoped_lock lock(mutex_);
  kernels_.push_back(std::move(kernel));
  return static_cast<u32>(kernels_.size());
}

const ReportSources::Kernel* ReportSources::find(u32 id) const {
  const std::scoped_lock lock(mutex_);
  return id >= 1 && id <= kernels_.size() ? &kernels_[id - 1] : nullptr;
}

ReportBuffers::ReportBuffers(Device& device, Queue& queue)
    : counters_(device.allocate(report::counter_count * sizeof(u32), MemoryKind::device)),
      log_(device.allocate(report::log_words * sizeof(u64), MemoryKind::host)) {
  std::ranges::fill(words(), 0);
  queue.zero(counters());
}

std::span<u64> ReportBuffers::words() const { return {reinterpret_cast<u64*>(log_->host), report::log_words}; }

bool ReportBuffers::has_fault() const {
  return std::atomic_ref(words()[report::fault_tag]).load(std::memory_order_relaxed) != 0;
}

std::optional<Error> ReportBuffers::drain(const ReportSources& sources, Queue& queue) {
  const std::span<u64> log = words();
  if ((log[report::fault_tag] | log[report::prints_dropped] | log[report::first_print]) == 0) return std::nullopt;
  std::optional<Error> fault;
  if (has_fault()) fault = decode_fault(sources, log);
  std::ranges::fill(log.first(print_lines(sources, log)), 0);
  queue.zero(counters());
  queue.synchronize();
  return fault;
}

}  // namespace kiln::detail
