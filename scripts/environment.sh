# shellcheck shell=bash
# Finds or creates the conda environments that ./run, ./test and the linters work in.
# Source it with $root set to the checkout. It must stay fit for bash 3.2, which macOS ships.

: "${root:?}"
quiet=''

say() { printf 'nextok: %s\n' "$*" >&2; }

fail() {
  say "$@"
  exit 1
}

have() { command -v "$1" >/dev/null 2>&1; }

# Copies its input to the file $1. On a terminal, it shows Ninja's count of steps in one line.
write_log() {
  local line steps='^\[([0-9]+/[0-9]+)\]'
  while IFS= read -r line || [[ -n $line ]]; do
    printf '%s\n' "$line"
    if [[ -t 2 && ${TERM:-} != dumb && $line =~ $steps ]]; then
      printf '\r\033[Knextok: step %s\r' "${BASH_REMATCH[1]}" >&2
    fi
  done >"$1"
  if [[ -t 2 && ${TERM:-} != dumb ]]; then
    printf '\033[K' >&2
  fi
}

# logged FILE DOING COMMAND... announces COMMAND and runs it. If the script has set $quiet, its
# output goes to FILE, and is shown only if it fails. The caller holds a lock that covers FILE.
logged() {
  local log=$1 doing=$2
  shift 2
  if [[ -z $quiet ]]; then
    say "$doing"
    "$@"
    return
  fi
  say "$doing (log: ${log#"$root"/})"
  if ! (set -o pipefail && "$@" 2>&1 | write_log "$log"); then
    cat "$log" >&2
    return 1
  fi
}

# locked FILE COMMAND... runs COMMAND in a subshell, one at a time for each FILE. The kernel holds
# the lock, so a killed run leaves none behind.
locked() {
  local file=$1
  shift
  mkdir -p "${file%/*}"
  have flock || have perl || fail "cannot lock $file: that needs flock or perl"
  (
    if ! take_lock nowait; then
      say "waiting for another run that holds $file"
      take_lock wait || fail "cannot lock $file"
    fi
    "$@"
  ) 9>>"$file"
}

take_lock() {
  if ! have flock; then
    perl -MFcntl=:flock -e 'open(my $file, ">>&=", 9) or exit 1;
      flock($file, LOCK_EX | ($ARGV[0] eq "wait" ? 0 : LOCK_NB)) or exit 1' "$1"
  elif [[ $1 == wait ]]; then
    flock 9
  else
    flock -n 9
  fi
}

# read_pins FILE sets the array $pins to the dependencies of an environment.yml.
read_pins() {
  local pin='^ *- ([a-z0-9_.+-]+=[^ ]+) *$' line
  pins=()
  while IFS= read -r line; do
    [[ $line =~ $pin ]] || fail "$1: expected '- NAME=VERSION[=BUILD]', but got '$line'"
    pins+=("${BASH_REMATCH[1]}")
  done < <(sed -e '1,/^dependencies:/d' -e 's/#.*//' -e '/^ *$/d' "$1")
  [[ ${#pins[@]} != 0 ]] || fail "$1 lists no dependencies"
}

# has_packages PREFIX: is each of $pins in PREFIX, at its version? Any build will do, so that
# a CUDA or Metal build of llama.cpp is welcome.
has_packages() {
  local pin version
  [[ -d $1/conda-meta && ! -e $1.partial ]] || return 1
  for pin in "${pins[@]}"; do
    version=${pin#*=}
    compgen -G "$1/conda-meta/${pin%%=*}-${version%%=*}[.-]*" >/dev/null || return 1
  done
}

# Prints the first active environment, stacked ones included, that has the packages of $pins.
active_environment() {
  local folders folder
  IFS=: read -ra folders <<<"${CONDA_PREFIX:+$CONDA_PREFIX/bin:}$PATH"
  for folder in "${folders[@]}"; do
    if [[ $folder == */bin ]] && has_packages "${folder%/bin}"; then
      echo "${folder%/bin}"
      return
    fi
  done
  return 1
}

# Sets $manager to micromamba, mamba or conda.
find_manager() {
  for manager in micromamba mamba conda; do
    if have "$manager"; then
      return
    fi
  done
  manager=$root/.env/micromamba/micromamba
  export MAMBA_ROOT_PREFIX=${MAMBA_ROOT_PREFIX:-$root/.env/micromamba}
  if [[ ! -x $manager ]]; then
    say "found no micromamba, mamba or conda on PATH"
    "$root/scripts/get-micromamba" "$manager"
  fi
}

# An environment holds its own path, so the stamp of a whole one has that as well as its pins.
stamp_for() { printf '%s\n%s\n' "$1" "${pins[*]}"; }

is_current() {
  [[ -d $1/conda-meta && ! -e $1.partial && -f $1.stamp ]] &&
    [[ $(<"$1.stamp") == "$(stamp_for "$1")" ]]
}

install_environment() {
  local prefix=$1 file=$2 action=install doing=updating manager
  if is_current "$prefix"; then
    return # Another run made it while this one waited.
  fi
  find_manager
  if [[ -e $prefix.partial || ! -d $prefix/conda-meta ]] ||
    [[ -f $prefix.stamp && $(head -n 1 "$prefix.stamp") != "$prefix" ]]; then
    action=create doing=creating
  fi
  : >"$prefix.partial"
  if [[ $action == create ]]; then
    rm -rf "$prefix"
  fi
  # The managers read a file's channels in different ways, but agree on these arguments.
  logged "$prefix.log" "$doing ${prefix#"$root"/} from ${file#"$root"/} with ${manager##*/}" \
    "$manager" "$action" --prefix "$prefix" --yes --override-channels --channel conda-forge \
    "${pins[@]}" >&2 </dev/null ||
    fail "${manager##*/} could not $action $prefix; run this again to retry"
  stamp_for "$prefix" >"$prefix.stamp"
  rm "$prefix.partial"
}

# use_environment NAME FILE puts on PATH an environment that has the packages of FILE, and sets
# $environment to it: an active one, or else .env/NAME.
use_environment() {
  local pins
  read_pins "$2"
  if ! environment=$(active_environment); then
    environment=$root/.env/$1
    if ! is_current "$environment"; then
      locked "$root/.env/lock" install_environment "$environment" "$2"
    fi
  fi
  PATH=$environment/bin:$PATH
}

# The compiler is run, not looked up: macOS has a c++ on PATH even when none stands behind it.
use_compiler() {
  local compiler
  if [[ -n ${CXX:-} ]]; then
    "${CXX%% *}" --version >/dev/null 2>&1 || fail "CXX is '$CXX', which does not run"
    return
  fi
  for compiler in c++ g++ clang++; do
    if "$compiler" --version >/dev/null 2>&1; then
      return
    fi
  done
  [[ $(uname -s) == Linux ]] ||
    fail "found no C++ compiler: install one ('xcode-select --install' on macOS), or set CXX"
  [[ -d $root/.env/compiler ]] || say "found no C++ compiler on PATH"
  use_environment compiler "$root/scripts/compiler.yml"
  export CXX=$environment/bin/g++ CC=$environment/bin/gcc
}

# The libraries, CMake, Ninja and ccache.
use_build_environment() {
  use_compiler
  use_environment build "$root/environment.yml"
  export CONDA_PREFIX=$environment
  # Paths are hashed relative to the checkout, so that a clone elsewhere hits the same cache.
  export CMAKE_CXX_COMPILER_LAUNCHER="$environment/bin/ccache;base_dir=$root;hash_dir=false"
}

# Python, the outside references and the linters.
use_tools_environment() { use_environment tools "$root/tests/environment.yml"; }

use_nvcc() {
  if ! have nvcc; then
    use_environment nvcc "$root/scripts/nvcc.yml"
  fi
}
