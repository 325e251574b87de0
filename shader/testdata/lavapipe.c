// Runs one dispatch on the first Vulkan device, for the tests and the benchmark.
//
//     lavapipe SHADER.spv X Y Z REPEATS PUSH SPEC BUFFER...
//
// PUSH is a file of push constants, and SPEC a file of 32-bit pairs: id, value. Each BUFFER is a file, bound in order
// from 0 and saved after the first dispatch. The seconds of the quickest of REPEATS more dispatches are printed.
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
    VK(vkCreateBuffer(device, INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .size = b->size, .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT),
        NULL, &buffer));
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    VK(vkAllocateMemory(device, INFO(VkMemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = needs.size), NULL, &memory));
    VK(vkBindBufferMemory(device, buffer, memory, 0));
    VK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &mapped));
    memcpy(mapped, b->data, b->size);
    free(b->data);
    b->data = mapped;
    return buffer;
}

static VkDescriptorSet bind(Bytes *buffers, uint32_t n, VkDescriptorSetLayout *layout) {
    VkDescriptorSetLayoutBinding bindings[MOST];
    for (uint32_t i = 0; i < n; i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    VkDescriptorPool pool;
    VkDescriptorSet set;
    VK(vkCreateDescriptorSetLayout(device,
        INFO(VkDescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = n, .pBindings = bindings), NULL, layout));
    VK(vkCreateDescriptorPool(device, INFO(VkDescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1, .poolSizeCount = 1,
        .pPoolSizes = &(VkDescriptorPoolSize){VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, n}), NULL, &pool));
    VK(vkAllocateDescriptorSets(device, INFO(VkDescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = pool, .descriptorSetCount = 1, .pSetLayouts = layout), &set));
    for (uint32_t i = 0; i < n; i++)
        vkUpdateDescriptorSets(device, 1, INFO(VkWriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = set, .dstBinding = i,
            .descriptorCount = 1, .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
            .pBufferInfo = &(VkDescriptorBufferInfo){upload(&buffers[i]), 0, VK_WHOLE_SIZE}), 0, NULL);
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
    Bytes push = slurp(argv[6]), buffers[MOST];
    for (int i = 0; i < n; i++)
        buffers[i] = slurp(argv[FIRST_BUFFER + i]);

    open_device();
    VkDescriptorSetLayout set_layout;
    VkDescriptorSet set = bind(buffers, n, &set_layout);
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
    vkCmdDispatch(commands, atoi(argv[2]), atoi(argv[3]), atoi(argv[4]));
    VK(vkEndCommandBuffer(commands));

    double best = submit(commands);
    for (int i = 0; i < n; i++) {
        FILE *file = fopen(argv[FIRST_BUFFER + i], "wb");
        MUST(file && fwrite(buffers[i].data, 1, buffers[i].size, file) == buffers[i].size && fclose(file) == 0);
    }
    for (int i = atoi(argv[5]); i > 0; i--) {
        double seconds = submit(commands);
        best = seconds < best ? seconds : best;
    }
    printf("%.9f\n", best);
}
