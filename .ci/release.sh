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
}

# Puts the working tree in a bare repository, from which the go command then takes the module.
# Its dependencies come from the usual module cache, which must not learn of this version.
publish_locally() {
	local module repository=$scratch/narrow.git
	module=$(go list -m)
	git init --quiet --bare --initial-branch main "$repository"
	git --git-dir "$repository" --work-tree . add --all
	git --git-dir "$repository" --work-tree . -c user.name=CI -c user.email= commit --quiet --message "$version"
	git --git-dir "$repository" tag "$version"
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
