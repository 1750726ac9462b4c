#include "device/pipeline.hpp"

#include <cstring>

namespace kiln::vulkan {

Owned<VkPipeline> compile(const Context& context, const Binary& binary, VkPipelineCache cache) {
  const auto shader = create(context.device(), api().create_shader_module, api().destroy_shader_module,
                             {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                              .codeSize = binary.spirv.size() * sizeof(u32),
                              .pCode = binary.spirv.data()},
                             "load a kernel");
  VkPipelineShaderStageCreateInfo stage{.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                        .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                        .module = shader.get(),
                                        .pName = "main"};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size{
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, nullptr, binary.subgroup_size};
  if (binary.subgroup_size != 0) {
    context.adapter.require_subgroup_size(binary.subgroup_size);
    stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    if (!context.adapter.has_one_subgroup_size()) stage.pNext = &size;
  }

  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO, .stage = stage, .layout = context.layout.get()};
  VkPipeline pipeline = nullptr;
  check(api().create_pipelines(context.device(), cache, 1, &info, nullptr, &pipeline), "compile a kernel");
  return own(context.device(), pipeline, api().destroy_pipeline);
}

Owned<VkPipeline> compile_through(const DiskCache& disk, const CacheEntry& entry, const Context& context,
                                  const Binary& binary) {
  const Digest key = digest(context.adapter.pipeline_cache_id() + serialize(binary));
  const std::string stored = disk.find(key).value_or("");
  const auto cache = create(context.device(), api().create_pipeline_cache, api().destroy_pipeline_cache,
                            {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                             .initialDataSize = stored.size(),
                             .pInitialData = stored.data()},
                            "make a pipeline cache");
  Owned<VkPipeline> pipeline = compile(context, binary, cache.get());
  if (!stored.empty()) return pipeline;

  const std::vector<char> data = enumerate<char, std::size_t>([&](std::size_t* bytes, char* to) {
    check(api().get_pipeline_cache_data(context.device(), cache.get(), bytes, to), "read a pipeline cache");
  });
  // Some drivers keep nothing there.
  if (data.size() > sizeof(VkPipelineCacheHeaderVersionOne)) disk.store(key, entry, {data.data(), data.size()});
  return pipeline;
}

Pipeline::Pipeline(const Context& context, Owned<VkPipeline> compiled, const Binary& binary, const Payload& payload)
    : handle(std::move(compiled)), spills(binary.spills), payload_bytes(payload.bytes) {
  if (payload.tables.empty()) return;
  tables.emplace(context, std::ssize(payload.tables), Placement::constants);
  std::memcpy(tables->host, payload.tables.data(), payload.tables.size());
}

void Pipeline::write_payload(std::span<const std::byte> arguments, std::byte* payload) const {
  std::ranges::copy(arguments, payload);
  if (tables) std::memcpy(payload + payload_bytes - sizeof(Address), &tables->address, sizeof(Address));
}

}  // namespace kiln::vulkan
