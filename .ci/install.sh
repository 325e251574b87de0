# What the checks and the benchmark need besides Go, and its installation. Part of .ci/run and bench/run.

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
	echo "$0: $*" >&2
	exit 2
}

show() {
	echo "+ $*"
	"$@"
}

# From conda-forge, in two sets because llama.cpp and torch need different versions of MKL.
# Highway is for the benchmark, and the other headers for the debuggers' tests.
peers=(
	'python=3.12' 'numpy=2' 'ml_dtypes=0.5' 'pytorch-cpu=2.10' 'onnx=1' 'onnxruntime=1' 'safetensors=0'
	gguf 'compressed-tensors=0.14' 'transformers=4' accelerate gmpy2
	libhwy eigen cuda-cudart-dev_linux-64 cuda-crt-dev_linux-64 cuda-cccl_linux-64
	'ruff=0.16' 'mypy=1.20'
)
programs=(
	'llama.cpp=9222=cpu*' 'nodejs>=22.18'
	'glslang=16.6' 'spirv-tools=2026.4' mesa-lavapipe libvulkan-loader libvulkan-headers
)
# The benchmark races the newest of each peer, so it has a Python of its own. PyPI's torch would bring CUDA with it.
racers=('python=3.13' 'pytorch-cpu=2.14' 'libhwy=1.4')
racers_from_pypi=(
	'numkong==7.8.7' 'torchao==0.18.0' 'ml_dtypes==0.7.0' 'onnxruntime==1.32.0' 'compressed-tensors==0.21.0'
	'transformers==5.27.1' onnx gguf
)
# Also for the benchmark. It stands apart, because torch's BLAS is MKL.
openblas=('libopenblas=0.3=pthreads*')
# The oldest Python that the wheel is for.
oldest_python=('python=3.10')
# From PyPI, over the peers: transformers 5 loads quantized models differently from 4, and the tests need both.
transformers5=('transformers==5.27.1' 'compressed-tensors==0.21.0')
# The newest onnxruntime, which narrow's verdicts speak of. The tests of Go use the peers' older one.
onnxruntime=('onnxruntime==1.32.0')
# diffusers loads its text encoders with transformers, and comfy-kitchen is ComfyUI's library of quantized tensors.
diffusers=("${transformers5[@]}" 'diffusers==0.44.0' 'comfy-kitchen==0.2.44')
# llm-compressor is for the benchmark alone, so only bench/run installs it.
compressor=('llmcompressor==0.15.0')
# vLLM and SGLang go in without their dependencies, which are mostly CUDA. Their loaders need only these.
servers=('vllm==0.36.0' 'sglang==1.0.1')
for_servers=(
	'transformers==5.27.1' 'compressed-tensors==0.20.1'
	blake3 cachetools cbor2 cloudpickle einops msgspec pillow py-cpuinfo pybase64 pyzmq
)
# From Debian 12, whose default lldb cannot find its own Python module.
packages=(
	gcc g++ libc6-dev rustc gdb lldb-19 llvm libxml2-utils chromium firefox-esr time git zip pkgconf
	slurmctld slurmd slurm-client munge iproute2 e2fsprogs mount
	qemu-user-static bochs bochs-term bochsbios vgabios isolinux syslinux-common xorriso cpio busybox-static
)

# A folder is named after its packages, so that a change to a list installs afresh.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/narrow-ci
peers_dir=$cache/peers-$(cksum <<<"${peers[*]}" | cut -d ' ' -f 1)
programs_dir=$cache/programs-$(cksum <<<"${programs[*]}" | cut -d ' ' -f 1)
transformers5_dir=$cache/transformers5-$(cksum <<<"${peers[*]} ${transformers5[*]}" | cut -d ' ' -f 1)
onnxruntime_dir=$cache/onnxruntime-$(cksum <<<"${peers[*]} ${onnxruntime[*]}" | cut -d ' ' -f 1)
diffusers_dir=$cache/diffusers-$(cksum <<<"${peers[*]} ${diffusers[*]}" | cut -d ' ' -f 1)
compressor_dir=$cache/compressor-$(cksum <<<"${peers[*]} ${compressor[*]}" | cut -d ' ' -f 1)
racers_dir=$cache/racers-$(cksum <<<"${racers[*]}" | cut -d ' ' -f 1)
bench_dir=$cache/bench-$(cksum <<<"${racers[*]} ${racers_from_pypi[*]}" | cut -d ' ' -f 1)
openblas_dir=$cache/openblas-$(cksum <<<"${openblas[*]}" | cut -d ' ' -f 1)
oldest_python_dir=$cache/python-$(cksum <<<"${oldest_python[*]}" | cut -d ' ' -f 1)
export NARROW_OPENBLAS=$openblas_dir/lib/libopenblas.so.0
servers_dir=$cache/servers-$(cksum <<<"${peers[*]} ${servers[*]} ${for_servers[*]}" | cut -d ' ' -f 1)
export PATH=$peers_dir/bin:$programs_dir/bin:$cache/bin:/usr/lib/llvm-19/bin:$PATH

install_from_conda() {
	local prefix=$1
	shift
	[[ -e $prefix/.complete ]] && return
	command -v micromamba >/dev/null || fail "micromamba is not on PATH; it is needed to install the peers from conda-forge"
	rm -rf "$prefix"
	show micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >"$scratch/conda.log" 2>&1 ||
		fail "micromamba failed: $(tail -n 30 "$scratch/conda.log")"
	touch "$prefix/.complete"
}

# install_from_pypi LAUNCHER PREFIX PACKAGE... makes a virtual environment that also sees the peers, or the prefix in $base.
# Only its launcher goes on PATH, so python3 stays the peers' own.
install_from_pypi() {
	local launcher=$cache/bin/$1 prefix=$2
	shift 2
	if [[ ! -e $prefix/.complete ]]; then
		show "${base:-$peers_dir}/bin/python3" -m venv --clear --system-site-packages "$prefix"
		# A package that wants another torch must fail here, not fetch gigabytes of CUDA.
		"$prefix/bin/python" -c 'from importlib.metadata import version; print("torch==" + version("torch"))' >"$prefix/constraints.txt"
		show "$prefix/bin/python" -m pip install --only-binary :all: --constraint "$prefix/constraints.txt" "$@" >"$scratch/pip.log" 2>&1 ||
			fail "pip failed: $(tail -n 30 "$scratch/pip.log")"
		touch "$prefix/.complete"
	fi
	# Python finds its environment from the path that started it, so a link would not do.
	mkdir -p "$cache/bin"
	printf '#!/usr/bin/env bash\nexec %q "$@"\n' "$prefix/bin/python" >"$launcher"
	chmod +x "$launcher"
}

install_servers() {
	install_from_pypi python-servers "$servers_dir" "${for_servers[@]}"
	show python-servers -m pip install --only-binary :all: --no-deps "${servers[@]}" >"$scratch/pip.log" 2>&1 ||
		fail "pip failed: $(tail -n 30 "$scratch/pip.log")"
}

install_packages() {
	[[ $(dpkg-query -W -f '${db:Status-Status}\n' "${packages[@]}" 2>&1 | sort -u) == installed ]] && return
	show apt-get update -qq
	DEBIAN_FRONTEND=noninteractive show apt-get install -qq --yes --no-install-recommends "${packages[@]}" >"$scratch/apt.log" ||
		fail "apt-get failed: $(tail "$scratch/apt.log")"
}

install_all() {
	install_packages
	install_from_conda "$peers_dir" "${peers[@]}"
	install_from_conda "$programs_dir" "${programs[@]}"
	install_from_pypi python-transformers5 "$transformers5_dir" "${transformers5[@]}"
	GOBIN=$cache/bin go -C tools/delve install tool
}

install_for_benchmark() {
	install_all
	install_from_conda "$openblas_dir" "${openblas[@]}"
	install_from_conda "$racers_dir" "${racers[@]}"
	base=$racers_dir install_from_pypi python-bench "$bench_dir" "${racers_from_pypi[@]}"
}

step_install() {
	go version
	install_all
	go mod download
}
