# shellcheck shell=bash
# Configures and builds the presets of CMakePresets.json. Source it with $root set to the checkout.

: "${root:?}"
# shellcheck source=scripts/environment.sh
. "$root/scripts/environment.sh"

build_folder() {
  if [[ $1 == default ]]; then
    echo "$root/build"
  else
    echo "$root/build-$1"
  fi
}

# cached FOLDER NAME prints a variable of a build folder's CMake cache.
cached() { sed -n "s/^$2:[A-Z]*=//p" "$1/CMakeCache.txt"; }

# Was the folder configured for this checkout and this environment, since that last changed?
is_configured() {
  local python
  [[ -f $1/build.ninja && -f $1/CMakeCache.txt && ! $CONDA_PREFIX.stamp -nt $1/build.ninja ]] &&
    [[ $(cached "$1" CMAKE_HOME_DIRECTORY) -ef $root ]] &&
    [[ $(cached "$1" CMAKE_PREFIX_PATH) == *"$CONDA_PREFIX"* ]] &&
    python=$(cached "$1" Python_EXECUTABLE) && [[ -z $python || -x $python ]]
}

configure_unlocked() {
  local preset=$1 folder werror=${NEXTOK_WERROR:+-DNEXTOK_WERROR=$NEXTOK_WERROR}
  folder=$(build_folder "$preset")
  cd "$root" || exit
  if ! is_configured "$folder"; then
    # Ninja goes by dates, and a package's files keep theirs: without its log it rebuilds all.
    rm -f "$folder/build.ninja" "$folder/.ninja_log"
    logged "$folder/configure.log" "configuring ${folder#"$root"/}" \
      cmake --fresh --log-level=WARNING --preset "$preset" ${werror:+"$werror"}
  elif [[ -n $werror && $(cached "$folder" NEXTOK_WERROR) != "$NEXTOK_WERROR" ]]; then
    logged "$folder/configure.log" "configuring ${folder#"$root"/}" \
      cmake --log-level=WARNING --preset "$preset" "$werror"
  else
    update_targets "$folder" build.ninja
  fi
}

update_targets() {
  local folder=$1
  cd "$folder" || exit
  shift
  if [[ $(ninja -n "$@" 2>&1) != "ninja: no work to do." ]]; then
    logged "$folder/build.log" "building $*" ninja -j "$(job_count)" "$@"
  fi
}

build_unlocked() {
  configure_unlocked "$1"
  update_targets "$(build_folder "$1")" "${@:2}"
}

# configure PRESET brings a preset's build files up to date.
configure() { locked "$(build_folder "$1")/.lock" configure_unlocked "$1"; }

enable_python_unlocked() {
  configure_unlocked "$1"
  if [[ $(cached "$(build_folder "$1")" Python_EXECUTABLE) != "$2" ]]; then
    cmake --log-level=WARNING -DNEXTOK_PYTHON=ON -DPython_EXECUTABLE:FILEPATH="$2" \
      "$(build_folder "$1")"
  fi
}

# enable_python PRESET adds the Python module to a preset's targets. ./run never does, so it needs
# no Python.
enable_python() {
  use_tools_environment
  locked "$(build_folder "$1")/.lock" enable_python_unlocked "$1" "$environment/bin/python"
}

# build PRESET TARGET... builds what is out of date, and is silent if nothing is.
build() { locked "$(build_folder "$1")/.lock" build_unlocked "$@"; }

# has_target PRESET TARGET, for a preset that is configured.
has_target() { ninja -C "$(build_folder "$1")" -t query "$2" >/dev/null 2>&1; }

job_count() { echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc 2>/dev/null || sysctl -n hw.ncpu)}"; }
