// Runs one dispatch on the first Vulkan device, for the tests and the benchmark.
//
//     lavapipe SHADER.spv X Y Z REPEATS PUSH SPEC BUFFER...
//
// PUSH is a file of push constants, and SPEC a file of 32-bit pairs: id, value. Each BUFFER is a file, bound in order
// from 0 and saved after the first dispatch. The seconds of the quickest of REPEATS more dispatches are printed.
// The name of an image's file follows image:FORMAT:VIEW:WIDTH:HEIGHT:DEPTH:LAYERS: or texture: and the same numbers,
// of which the first two are a VkFormat and a VkImageViewType.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <vulkan/vulkan.h>

#define MUST(ok) ((ok) ? (void)0 : (fprintf(stderr, "line %d failed: %s\n", __LINE__, #ok), exit(1)))
#define VK(call) MUST((call) == VK_SUCCESS)
#define INFO(type, name, ...) &(type){.sType = VK_STRUCTURE_TYPE_##name, __VA_ARGS__}

enum { FIRST_BUFFER = 8, MOST = 32 };

typedef struct {
    void *data;
    size_t size;
} Bytes;

typedef struct {
    Bytes bytes;
    const char *path;
    VkDescriptorType type;
    VkBuffer buffer;
    VkImage image; // which the buffer is copied to and from
    int format, view;
    VkBufferImageCopy whole;
} Resource;

static VkDevice device;

static Bytes slurp(const char *path) {
    FILE *file = fopen(path, "rb");
    MUST(file && fseek(file, 0, SEEK_END) == 0);
    Bytes b = {.size = ftell(file)};
    rewind(file);
    MUST((b.data = malloc(b.size + 1)) && fread(b.data, 1, b.size, file) == b.size);
    fclose(file);
    return b;
}

static Resource parse(const char *argument) {
    Resource r = {.type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, .whole.imageSubresource.aspectMask = VK_IMAGE_ASPECT_COLOR_BIT};
    VkExtent3D *size = &r.whole.imageExtent;
    char kind[8];
    int end = 0;
    sscanf(argument, "%7[a-z]:%d:%d:%u:%u:%u:%u:%n", kind, &r.format, &r.view, &size->width, &size->height, &size->depth,
        &r.whole.imageSubresource.layerCount, &end);
    if (end > 0)
        r.type = strcmp(kind, "image") == 0 ? VK_DESCRIPTOR_TYPE_STORAGE_IMAGE : VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER;
    r.bytes = slurp(r.path = argument + end);
    return r;
}

// Turns on every feature that the device has.
static void open_device(void) {
    VkInstance instance;
    VK(vkCreateInstance(INFO(VkInstanceCreateInfo, INSTANCE_CREATE_INFO,
        .pApplicationInfo = INFO(VkApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3)), NULL, &instance));
    VkPhysicalDevice physical;
    uint32_t count = 1;
    MUST(vkEnumeratePhysicalDevices(instance, &count, &physical) >= 0 && count == 1);
    VkPhysicalDeviceFeatures2 *features = INFO(VkPhysicalDeviceFeatures2, PHYSICAL_DEVICE_FEATURES_2,
        .pNext = INFO(VkPhysicalDeviceVulkan11Features, PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
        .pNext = INFO(VkPhysicalDeviceVulkan12Features, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
        .pNext = INFO(VkPhysicalDeviceVulkan13Features, PHYSICAL_DEVICE_VULKAN_1_3_FEATURES))));
    vkGetPhysicalDeviceFeatures2(physical, features);
    features->features.robustBufferAccess = VK_FALSE;
    VK(vkCreateDevice(physical, INFO(VkDeviceCreateInfo, DEVICE_CREATE_INFO, .pNext = features, .queueCreateInfoCount = 1,
        .pQueueCreateInfos = INFO(VkDeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1})),
        NULL, &device));
}

// Moves the bytes into a new buffer.
static VkBuffer upload(Bytes *b) {
    VkBuffer buffer;
    VkMemoryRequirements needs;
    VkDeviceMemory memory;
    void *mapped;
    VK(vkCreateBuffer(device, INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .size = b->size,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT), NULL, &buffer));
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    VK(vkAllocateMemory(device, INFO(VkMemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = needs.size), NULL, &memory));
    VK(vkBindBufferMemory(device, buffer, memory, 0));
    VK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &mapped));
    memcpy(mapped, b->data, b->size);
    free(b->data);
    b->data = mapped;
    return buffer;
}

static VkDescriptorImageInfo make_image(Resource *r) {
    VkDescriptorImageInfo info = {.imageLayout = VK_IMAGE_LAYOUT_GENERAL};
    VkMemoryRequirements needs;
    VkDeviceMemory memory;
    uint32_t layers = r->whole.imageSubresource.layerCount;
    VK(vkCreateImage(device, INFO(VkImageCreateInfo, IMAGE_CREATE_INFO, .imageType = r->view % 4, .format = r->format,
        .extent = r->whole.imageExtent, .mipLevels = 1, .arrayLayers = layers, .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT),
        NULL, &r->image));
    vkGetImageMemoryRequirements(device, r->image, &needs);
    VK(vkAllocateMemory(device, INFO(VkMemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = needs.size), NULL, &memory));
    VK(vkBindImageMemory(device, r->image, memory, 0));
    VK(vkCreateImageView(device, INFO(VkImageViewCreateInfo, IMAGE_VIEW_CREATE_INFO, .image = r->image, .viewType = r->view,
        .format = r->format, .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, layers}), NULL, &info.imageView));
    VK(vkCreateSampler(device, INFO(VkSamplerCreateInfo, SAMPLER_CREATE_INFO), NULL, &info.sampler));
    return info;
}

// Waits for all that came before, and leaves an image in the general layout.
static void settle(VkCommandBuffer commands, VkImage image, VkImageLayout from) {
    const VkAccessFlags any = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 1,
        INFO(VkImageMemoryBarrier, IMAGE_MEMORY_BARRIER, .srcAccessMask = any, .dstAccessMask = any, .oldLayout = from,
            .newLayout = VK_IMAGE_LAYOUT_GENERAL, .image = image, .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, VK_REMAINING_ARRAY_LAYERS}));
}

static VkDescriptorSet bind(Resource *all, uint32_t n, VkDescriptorSetLayout *layout) {
    VkDescriptorSetLayoutBinding bindings[MOST];
    VkDescriptorPoolSize sizes[MOST];
    for (uint32_t i = 0; i < n; i++) {
        bindings[i] = (VkDescriptorSetLayoutBinding){i, all[i].type, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
        sizes[i] = (VkDescriptorPoolSize){all[i].type, 1};
    }
    VkDescriptorPool pool;
    VkDescriptorSet set;
    VK(vkCreateDescriptorSetLayout(device,
        INFO(VkDescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = n, .pBindings = bindings), NULL, layout));
    VK(vkCreateDescriptorPool(device, INFO(VkDescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1, .poolSizeCount = n,
        .pPoolSizes = sizes), NULL, &pool));
    VK(vkAllocateDescriptorSets(device, INFO(VkDescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = pool, .descriptorSetCount = 1, .pSetLayouts = layout), &set));
    for (uint32_t i = 0; i < n; i++) {
        VkDescriptorImageInfo image = all[i].format ? make_image(&all[i]) : (VkDescriptorImageInfo){0};
        all[i].buffer = upload(&all[i].bytes);
        vkUpdateDescriptorSets(device, 1, INFO(VkWriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = set, .dstBinding = i,
            .descriptorCount = 1, .descriptorType = all[i].type, .pImageInfo = &image,
            .pBufferInfo = &(VkDescriptorBufferInfo){all[i].buffer, 0, VK_WHOLE_SIZE}), 0, NULL);
    }
    return set;
}

static VkPipeline build(Bytes code, Bytes spec, VkPipelineLayout layout) {
    VkSpecializationMapEntry entries[MOST];
    uint32_t n = spec.size / 8;
    MUST(n <= MOST);
    for (uint32_t i = 0; i < n; i++)
        entries[i] = (VkSpecializationMapEntry){((uint32_t *)spec.data)[2 * i], 8 * i + 4, 4};
    VkShaderModule module;
    VkPipeline pipeline;
    VK(vkCreateShaderModule(device, INFO(VkShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO, .codeSize = code.size, .pCode = code.data),
        NULL, &module));
    VK(vkCreateComputePipelines(device, NULL, 1, INFO(VkComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO, .layout = layout,
        .stage = *INFO(VkPipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = VK_SHADER_STAGE_COMPUTE_BIT,
            .module = module, .pName = "main", .pSpecializationInfo = &(VkSpecializationInfo){n, entries, spec.size, spec.data})),
        NULL, &pipeline));
    return pipeline;
}

static double submit(VkCommandBuffer commands) {
    VkQueue queue;
    struct timespec start, end;
    vkGetDeviceQueue(device, 0, 0, &queue);
    clock_gettime(CLOCK_MONOTONIC, &start);
    VK(vkQueueSubmit(queue, 1, INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands), NULL));
    VK(vkQueueWaitIdle(queue));
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (end.tv_sec - start.tv_sec) + (end.tv_nsec - start.tv_nsec) / 1e9;
}

int main(int argc, char **argv) {
    int n = argc - FIRST_BUFFER;
    MUST(n >= 1 && n <= MOST);
    Bytes push = slurp(argv[6]);
    Resource all[MOST];
    for (int i = 0; i < n; i++)
        all[i] = parse(argv[FIRST_BUFFER + i]);

    open_device();
    VkDescriptorSetLayout set_layout;
    VkDescriptorSet set = bind(all, n, &set_layout);
    VkPipelineLayout layout;
    VK(vkCreatePipelineLayout(device, INFO(VkPipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1,
        .pSetLayouts = &set_layout, .pushConstantRangeCount = push.size > 0,
        .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0, push.size}), NULL, &layout));

    VkCommandPool pool;
    VkCommandBuffer commands;
    VK(vkCreateCommandPool(device, INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO), NULL, &pool));
    VK(vkAllocateCommandBuffers(device,
        INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1), &commands));
    VK(vkBeginCommandBuffer(commands, INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO)));
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, build(slurp(argv[1]), slurp(argv[7]), layout));
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, NULL);
    if (push.size > 0)
        vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, push.size, push.data);
    for (Resource *r = all; r < all + n; r++)
        if (r->image) {
            settle(commands, r->image, VK_IMAGE_LAYOUT_UNDEFINED);
            vkCmdCopyBufferToImage(commands, r->buffer, r->image, VK_IMAGE_LAYOUT_GENERAL, 1, &r->whole);
            settle(commands, r->image, VK_IMAGE_LAYOUT_GENERAL);
        }
    vkCmdDispatch(commands, atoi(argv[2]), atoi(argv[3]), atoi(argv[4]));
    for (Resource *r = all; r < all + n; r++)
        if (r->image) {
            settle(commands, r->image, VK_IMAGE_LAYOUT_GENERAL);
            vkCmdCopyImageToBuffer(commands, r->image, VK_IMAGE_LAYOUT_GENERAL, r->buffer, 1, &r->whole);
        }
    VK(vkEndCommandBuffer(commands));

    double best = submit(commands);
    for (int i = 0; i < n; i++) {
        FILE *file = fopen(all[i].path, "wb");
        MUST(file && fwrite(all[i].bytes.data, 1, all[i].bytes.size, file) == all[i].bytes.size && fclose(file) == 0);
    }
    for (int i = atoi(argv[5]); i > 0; i--) {
        double seconds = submit(commands);
        best = seconds < best ? seconds : best;
    }
    printf("%.9f\n", best);
}
