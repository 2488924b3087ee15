# shellcheck shell=bash
# Tests with other compilers, processors and libraries. Source it with $root set to the checkout.

: "${root:?}"
# shellcheck source=scripts/suites.sh
. "$root/scripts/suites.sh"

# unpack_debian FOLDER ARCHITECTURE PACKAGE... installs nothing. apt gets a state of its own, so this
# needs no root, and the system need not know the architecture.
unpack_debian() {
  local folder=$1 work=$1.partial package options
  [[ ! -d $folder ]] || return 0
  options=(-qq -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o "Dir::Cache=$work/apt"
    -o "Dir::State::Lists=$work/apt" -o Dir::State::Status=/dev/null
    -o "APT::Sandbox::User=$(id -un)")
  rm -rf "$work"
  mkdir -p "$work/apt/partial"
  { apt-get "${options[@]}" update && (cd "$work" && apt-get "${options[@]}" download "${@:3}"); } ||
    fail "cannot download ${*:3} for $2 with apt"
  for package in "$work"/*.deb; do
    dpkg -x "$package" "$work"
  done
  rm -r "$work/apt" "$work"/*.deb
  mv "$work" "$folder"
}

# ccache has most objects from the default build, so this costs little more than the tests.
# The arguments are the folders of Python tests to run.
test_without_llama_cpp() {
  enable_python native
  build native all
  # The core never links llama.cpp, so its tests are the same programs as in the default build.
  run_ctest "C++ without llama.cpp" native --label-exclude '^(sampling|decode|kv)$'
  run_pytest "Python without llama.cpp" native 'not full' "$@" --ignore tests/scripts
}

# The sanitized build has Clang too, but only this one has its full optimisation, which must change
# no pick and no logit.
test_core_with_clang() {
  use_tools_environment
  build clang all
  run_ctest "Core with Clang" clang
}

# Debian 12 ships the oldest Highway that the core supports.
test_core_with_debian_highway() {
  local name="Core with Debian's Highway 1.0.3" folder=$root/build-debian/highway headers
  if ! grep -qs VERSION_CODENAME=bookworm /etc/os-release; then
    skip_suite "$name" "this is not Debian 12"
    return
  fi
  unpack_debian "$folder" "$(dpkg --print-architecture)" libhwy-dev libhwy1
  build debian all
  # The environment's own Highway lies beside GoogleTest, where a compiler might find it first.
  headers=$(ninja -C "$root/build-debian" -t deps | grep /include/hwy/)
  if grep -qv highway/usr/include/hwy/ <<<"$headers"; then
    fail "build-debian read the headers of another Highway than the one in $folder"
  fi
  run_ctest "$name" debian
}

can_emulate_arm() { have aarch64-linux-gnu-g++ && have qemu-aarch64 && have apt-get; }

test_core_on_arm() {
  local name="Core on Arm, emulated"
  if ! can_emulate_arm; then
    [[ -z ${CI:-} ]] || fail "$name needs Debian's g++-aarch64-linux-gnu and qemu-user"
    skip_suite "$name" "it needs Debian's g++-aarch64-linux-gnu and qemu-user"
    return
  fi
  unpack_debian "$root/build-arm/libraries" arm64 libgtest-dev libhwy-dev libhwy1
  build arm all
  # These make so many picks that each takes minutes when emulated. The recorded picks cover their
  # sizes of row.
  local slow='^Distribution\.|ReferenceParity\.(RowsOfMany|RealVocab|TheLargest|ManyDraws)|real_vocab'
  slow+='|(picks|attention)_on_scalar$|^Rejection\.WholeReplies|OnLargeRows$'
  run_ctest "$name" arm --exclude-regex "$slow"
}
