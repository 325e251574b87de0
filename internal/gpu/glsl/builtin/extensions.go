// Package builtin declares, as data, what a shader may use without declaring it: extensions, types,
// constants, variables and functions.
package builtin

// The extensions that more than one table or stage names.
const (
	MemoryScopes     = "GL_KHR_memory_scope_semantics"
	CoopMatrix       = "GL_KHR_cooperative_matrix"
	LongVector       = "GL_EXT_long_vector"
	NonUniform       = "GL_EXT_nonuniform_qualifier"
	ScalarLayout     = "GL_EXT_scalar_block_layout"
	BufferReference  = "GL_EXT_buffer_reference"
	BufferReference2 = "GL_EXT_buffer_reference2"
	ReferenceUvec2   = "GL_EXT_buffer_reference_uvec2"
	NullInitializer  = "GL_EXT_null_initializer"
	SharedBlock      = "GL_EXT_shared_memory_block"
	FlowAttributes   = "GL_EXT_control_flow_attributes"
	FlowAttributes2  = "GL_EXT_control_flow_attributes2"
	UniformFlow      = "GL_EXT_subgroup_uniform_control_flow"
	Reconvergence    = "GL_EXT_maximal_reconvergence"
	FormatlessLoad   = "GL_EXT_shader_image_load_formatted"

	debugPrintf  = "GL_EXT_debug_printf"
	explicit     = "GL_EXT_shader_explicit_arithmetic_types"
	storage8     = "GL_EXT_shader_8bit_storage"
	storage16    = "GL_EXT_shader_16bit_storage"
	int64ARB     = "GL_ARB_gpu_shader_int64"
	halfAMD      = "GL_AMD_gpu_shader_half_float"
	int16AMD     = "GL_AMD_gpu_shader_int16"
	bfloat16     = "GL_EXT_bfloat16"
	float        = "GL_EXT_float_"
	subgroup     = "GL_KHR_shader_subgroup_"
	basic        = subgroup + "basic"
	extended     = "GL_EXT_shader_subgroup_extended_types_"
	atomicInt64  = "GL_EXT_shader_atomic_int64"
	atomicFloat  = "GL_EXT_shader_atomic_float"
	atomicFloat2 = "GL_EXT_shader_atomic_float2"
	integerDot   = "GL_EXT_integer_dot_product"
	expectAssume = "GL_EXT_expect_assume"
	voteARB      = "GL_ARB_shader_group_vote"
	deviceGroup  = "GL_EXT_device_group"
)

// Extensions maps each extension that is supported to those that it turns on with it.
var Extensions = map[string][]string{
	explicit: {
		explicit + "_int8", explicit + "_int16", explicit + "_int32", explicit + "_int64",
		explicit + "_float16", explicit + "_float32", explicit + "_float64",
	},
	explicit + "_int8": nil, explicit + "_int16": nil, explicit + "_int32": nil, explicit + "_int64": nil,
	explicit + "_float16": nil, explicit + "_float32": nil, explicit + "_float64": nil,
	storage8: nil, storage16: nil, int64ARB: nil, halfAMD: nil, int16AMD: nil,

	bfloat16: nil, float + "e4m3": nil, float + "e5m2": nil, float + "e2m1": nil, float + "e2m3": nil, float + "e3m2": nil,
	float + "ue8m0": nil, float + "mxint8": nil,

	basic: nil, subgroup + "vote": {basic}, subgroup + "arithmetic": {basic}, subgroup + "ballot": {basic},
	subgroup + "shuffle": {basic}, subgroup + "shuffle_relative": {basic}, subgroup + "clustered": {basic},
	subgroup + "quad": {basic}, subgroup + "rotate": {basic}, voteARB: nil,
	extended + "int8": {explicit + "_int8"}, extended + "int16": {explicit + "_int16"},
	extended + "int64": {explicit + "_int64"}, extended + "float16": {explicit + "_float16"},

	BufferReference: nil, BufferReference2: {BufferReference}, ReferenceUvec2: {BufferReference},
	atomicInt64: nil, atomicFloat: nil, atomicFloat2: {atomicFloat},
	FlowAttributes: nil, FlowAttributes2: {FlowAttributes}, UniformFlow: nil, Reconvergence: nil,
	MemoryScopes: nil, CoopMatrix: nil, LongVector: nil, NonUniform: nil, ScalarLayout: nil, NullInitializer: nil,
	SharedBlock: nil, integerDot: nil, expectAssume: nil, deviceGroup: nil, debugPrintf: nil, FormatlessLoad: nil,

	// What these add is always on.
	"GL_GOOGLE_include_directive": nil, "GL_GOOGLE_cpp_style_line_directive": nil, "GL_ARB_shading_language_include": nil,
	"GL_ARB_compute_shader": nil, "GL_ARB_shader_storage_buffer_object": nil, "GL_ARB_separate_shader_objects": nil,
	"GL_ARB_shading_language_420pack": nil, "GL_ARB_enhanced_layouts": nil, "GL_ARB_gpu_shader5": nil,
	"GL_ARB_gpu_shader_fp64": nil, "GL_EXT_shader_integer_mix": nil, "GL_EXT_spec_constant_composites": nil,
	"GL_EXT_samplerless_texture_functions": nil, "GL_ARB_shader_image_load_store": nil, "GL_ARB_shader_image_size": nil,
	"GL_OES_shader_image_atomic": nil, "GL_EXT_texture_buffer": nil, "GL_OES_texture_buffer": nil,
	"GL_EXT_gpu_shader5": nil, "GL_OES_gpu_shader5": nil, "GL_EXT_shader_implicit_conversions": nil,
}
