# The tests on other tiers and CPUs, and the builds for other systems. Part of .ci/run.

# These hold the kernels, or are thin layers over them.
numeric=(. ./block ./nmath ./vec ./matmul ./internal/numeric/simd ./internal/numeric/gemm ./internal/numeric/activation
	./internal/numeric/stats ./internal/numeric/tolerance ./internal/numeric/gptq ./internal/numeric/ggml ./internal/infer/forward ./internal/infer/score)

# All but those whose tests spend their time in other programs, such as browsers, debuggers and compilers.
computing_packages() {
	go list ./... | grep -Ev '/internal/(dev/manual|ui/(explorer|htmlreport|visualizer|web)|gpu/(spirv|glsl))'
}

has_avx512() {
	grep -qw avx512bw /proc/cpuinfo
}

# expect_tier TIER RUNNER [BUILD FLAG...] guards against a run that passes without reaching the code that it is for.
expect_tier() {
	local version
	version=$(go run -exec "$2" "${@:3}" ./cmd/narrow version)
	echo "$version"
	[[ $version == *"(simd $1,"* ]] || fail "want the $1 tier"
}

# emulate TIER EMULATOR [TEST FLAG...] PACKAGE...
emulate() {
	expect_tier "$1" "$2"
	show go test -short -exec "$2" "${@:3}"
}

# The tier is read before a test starts, where the test cache cannot see it: hence -count=1.
step_tiers() {
	local packages
	install_all
	mapfile -t packages < <(computing_packages)
	show env NARROW_SIMD=scalar go test -short -count=1 "${packages[@]}"
	# The test step ran at the best tier.
	if has_avx512; then
		show env NARROW_SIMD=avx2 go test -short -count=1 "${numeric[@]}" ./internal/numeric/... ./internal/model/... ./shader
		show env NARROW_SIMD=avx2 go test -short -count=1 -run 'Digests|HasOneResult' ./internal/ui/cli
	fi
	expect_tier scalar env -tags purego
	show go test -short -tags purego "${numeric[@]}" ./kerneltest
}

# NARROW_SIMD cannot show that a tier keeps to its own instructions. A CPU that lacks the others can.
step_x86() {
	install_all
	# Of two NaNs, a real VMULPS keeps the first. QEMU 7.2 picks by payload and sign, as x87 does: for 0xffc00000 times
	# 0x7fc00000 it gives the second. So it cannot judge a NaN element with a NaN scale.
	emulate avx2 'qemu-x86_64-static -cpu Haswell,check=off' -skip '^TestDequantize$/avx2/^(e4m3fn|e5m2)_to_' "${numeric[@]}"
	emulate scalar 'qemu-x86_64-static -cpu qemu64' "${numeric[@]}"
}

step_386() {
	install_all
	export GOARCH=386
	expect_tier scalar env
	local packages
	mapfile -t packages < <(computing_packages)
	show go test -short "${packages[@]}"
}

step_arm64() {
	install_all
	export GOARCH=arm64
	emulate neon qemu-aarch64-static "${numeric[@]}"
	# Go fuses products into sums here, which can change a report's last digit far from any kernel.
	show go test -exec qemu-aarch64-static -run TestOutputsKeepTheirDigests ./internal/ui/cli
}

step_avx512() {
	has_avx512 && return
	install_all
	CGO_ENABLED=0 expect_tier avx512 "$PWD/tools/avx512/run"
	# Bochs 2.7 rounds the ties of VCVTPS2PH away from zero, so it can judge rounding to f16 only beside them.
	local tests
	tests=$(go test -list '^Test' ./internal/numeric/simd | grep -Ev '^ok|UserFormats|EveryPair|EveryFloat32|Registers|NoSSE' | paste -sd '|')
	show go test -short -timeout 20m -exec "$PWD/tools/avx512/run" -run "^($tests|TestReductions.*|TestScreen.*)\$/avx512" \
		-skip '/avx512/(.*_)?to_f16' ./internal/numeric/simd ./vec ./internal/numeric/tolerance
}

# Vet covers tests and assembly declarations; only a build assembles and links. The release step reuses these builds.
step_cross() {
	local target
	for target in linux/arm64 windows/amd64 darwin/arm64; do
		show env GOOS="${target%/*}" GOARCH="${target#*/}" go vet -trimpath ./...
		show env GOOS="${target%/*}" GOARCH="${target#*/}" go build -trimpath ./...
	done
}
