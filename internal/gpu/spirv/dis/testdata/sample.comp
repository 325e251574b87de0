#version 460
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_float_e4m3 : require
#extension GL_EXT_integer_dot_product : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#pragma use_vulkan_memory_model

// A "quoted" word and a \ test the escaping of strings under -g.
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const int bias = -3;
const ivec2 pair = ivec2(bias, 2).yx;

layout(buffer_reference) coherent buffer Counter { uint count; };
layout(push_constant) uniform Arguments { Counter counter; };
layout(binding = 0) buffer Input { float x[]; };
layout(binding = 1) buffer Output { floate4m3_t y[]; };
layout(binding = 2, r32f) uniform image2D picture;

void main() {
	uint i = gl_GlobalInvocationID.x;
	float sum = 1e-40 + float(bfloat16_t(x[i])) * float(0.3hf * float16_t(i)) + float(1e100lf / double(i));
	[[dependency_length(4)]] for (int k = 0; k < pair.y; k++) {
		switch (k) {
		case -1:
		case 2:
			sum += exp(x[k]);
			break;
		default:
			[[dont_flatten]] if (sum > 0.1) continue;
			sum = subgroupInclusiveAdd(sum) + imageLoad(picture, pair).x;
		}
	}
	counter.count += dotPacked4x8EXT(i, i);
	saturatedConvertEXT(y[i], sum);
}
