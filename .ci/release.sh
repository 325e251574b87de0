# Each way to get narrow, tried outside the checkout. Part of .ci/run.

version=v0.0.1-ci

# main_job PROGRAM SAMPLE converts the sample, and checks each weight against the original.
main_job() {
	local work
	work=$(mktemp -dp "$scratch")
	[[ $("$1" version) == "narrow $version "* ]] || fail "want $version, and got $("$1" version)"
	show env -C "$work" "$1" convert "$2" fp8.safetensors --to e4m3fn
	show env -C "$work" "$1" compare fp8.safetensors "$2" --ulp 0.5
}

try_archive() {
	local name=narrow-$version-linux-amd64
	show tools/release "$version" "$scratch/dist"
	show env -C "$scratch/dist" sha256sum --check --strict SHA256SUMS
	[[ $(wc -l <"$scratch/dist/SHA256SUMS") == 6 ]] || fail "want six archives"
	tar -xzf "$scratch/dist/$name.tar.gz" -C "$scratch"
	main_job "$scratch/$name/narrow" "$scratch/$name/examples/silero-vad.safetensors"
	try_c_library "$scratch/$name"
}

try_c_library() {
	local compiler flags
	read -ra flags < <(PKG_CONFIG_PATH=$1/lib/pkgconfig pkg-config --cflags --libs narrow)
	for compiler in gcc g++; do
		show "$compiler" -Wall -Wextra -Werror -pedantic libnarrow/testdata/user.c "${flags[@]}" -o "$scratch/c-user"
		[[ $(env -C / "$scratch/c-user") == "$version" ]] || fail "the program that $compiler built has failed"
	done
	sed -n '/^```c$/,/^```$/{/^```/!p}' docs/c.md >"$scratch/main.c"
	show cc -Wall -Werror "$scratch/main.c" "${flags[@]}" -o "$scratch/c-user"
	[[ $("$scratch/c-user") == "0x7e 2.688" ]] || fail "the example in docs/c.md does not print what it says"
}

# commit_working_tree REPOSITORY makes a bare one, with the version as a tag.
commit_working_tree() {
	git init --quiet --bare --initial-branch main "$1"
	git --git-dir "$1" --work-tree . add --all
	git --git-dir "$1" --work-tree . -c user.name=CI -c user.email= commit --quiet --message "$version"
	git --git-dir "$1" tag "$version"
}

# Has the go command take the module from a repository of the working tree.
# Its dependencies come from the usual module cache, which must not learn of this version.
publish_locally() {
	local module repository=$scratch/narrow.git
	module=$(go list -m)
	commit_working_tree "$repository"
	go mod download
	GOPROXY=file://$(go env GOMODCACHE)/cache/download
	export GOPROXY GONOPROXY=$module GOSUMDB=off GOMODCACHE=$scratch/modules GOFLAGS='-modcacherw -trimpath' CGO_ENABLED=0
	export GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$repository.insteadOf GIT_CONFIG_VALUE_0=https://$module
}

try_go_install() {
	show env -C "$scratch" GOBIN="$scratch/bin" go install "$(go list -m)/cmd/narrow@$version"
	main_job "$scratch/bin/narrow" "$PWD/examples/silero-vad.safetensors"
}

try_library() {
	local user=$scratch/user
	cp -R .ci/user "$user"
	go -C "$user" mod init example.com/user
	show go -C "$user" get "$(go list -m)@$version" .
	show go -C "$user" run . "$NARROW_SHARED/golden/hf/bf16"
}

step_release() {
	install_packages
	try_archive
	publish_locally
	try_go_install
	try_library
}

# try_python ENVIRONMENT runs the package's tests and the command, with no Go and nothing else on PATH.
try_python() {
	main_job "$1/bin/narrow" "$PWD/examples/silero-vad.safetensors"
	show env -C "$1" PATH="$1/bin" python -m pytest --quiet -p no:cacheprovider "$PWD/python/tests"
}

# A wheel that one Python builds goes into a bare environment of the oldest. The git URL goes over the peers, for torch.
step_wheel() {
	local repository=$scratch/wheel.git old=$scratch/old-python new=$scratch/new-python
	install_all
	install_from_conda "$oldest_python_dir" "${oldest_python[@]}"
	commit_working_tree "$repository"
	git clone --quiet "$repository" "$scratch/source"
	show python3 -m pip wheel --quiet --no-deps --wheel-dir "$scratch/wheels" "$scratch/source"
	"$oldest_python_dir/bin/python" -m venv "$old"
	show env PATH="$old/bin" pip install --quiet --no-compile "$scratch"/wheels/narrowfloat-*-py3-none-linux_*.whl pytest
	try_python "$old"

	python3 -m venv --system-site-packages --without-pip "$new"
	show "$new/bin/python" -m pip install --quiet --no-compile "git+file://$repository" pytest
	NARROW_NEEDS_TORCH=1 try_python "$new"
}
