#!/usr/bin/env bash
# Usage: run.sh [test|bench|sanitize] [PATTERN]
#
# Runs the bundled programs, with no need for cargo. PATTERN is a regular expression that picks
# steps by name, or for `bench` the starts of workload ids, as in "W1 W4a".
#
#   DEVICE      cuda    where the programs compute; with cpu, the tests that need a GPU are left out
#   MPIRUN      mpirun  the launcher, with any flags
#   RANKS       1 2 3   the rank counts
#   TRANSPORTS  auto    how the examples send halos: any of auto, staged, direct and nccl
#   SHARES_GPU          if set, NCCL takes each rank for a host of its own, so that all can use one GPU
#   JOBS        1       how many steps of `test` and `sanitize` run at once
#   LIMIT       300     the seconds that one step may take; 1200 for `bench`
#   TEST_ARGS           more arguments for the test programs, such as a test's name
#   PEERS       torch jax cupy   whom `bench` compares with; empty for nobody
#   LOGS        logs/ beside this script: each step's output, and the benchmarks' JSON
set -uo pipefail
shopt -s nullglob

here=$(cd "$(dirname "$0")" && pwd)
mode=${1:-test} pattern=${2:-}
bin=$here/bin
logs=$(realpath -m "${LOGS:-$here/logs}")
read -ra test_args <<<"${TEST_ARGS:-}"
read -ra rank_counts <<<"${RANKS:-1 2 3}"
read -ra transports <<<"${TRANSPORTS:-auto}"
read -ra peers <<<"${PEERS-torch jax cupy}"
export FERROGRID_DEVICE=${DEVICE:-cuda} MPIRUN=${MPIRUN:-mpirun}
# Open MPI would otherwise refuse to run in a container as root, or on more ranks than cores.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
[[ -z ${SHARES_GPU:-} ]] || MPIRUN="$here/share-gpu $MPIRUN"
grep -q mpi "$here/features" || rank_counts=()

# step NAME COMMAND...: runs a command in the background, with a time limit and a log.
steps=()
step() {
  local name=$1
  shift
  [[ $name =~ $pattern ]] || return 0
  steps+=("$name")
  while (($(jobs -rp | wc -l) >= ${JOBS:-1})); do wait -n; done
  (
    start=$SECONDS verdict=ok
    timeout --kill-after=10 "${LIMIT:-300}" "$@" </dev/null >"$logs/$name.log" 2>&1
    status=$?
    ((status == 0)) || verdict=FAILED
    ((status != 124)) || verdict=TIMEOUT
    printf '%-8s%4d s  %s\n' "$verdict" $((SECONDS - start)) "$name" | tee "$logs/$name.verdict"
  ) &
}

# example NAME STEP COMMAND...: a step that is left out if the example was not bundled.
example() {
  [[ ! -e $bin/examples/$1 ]] || step "$1-$2" "${@:3}"
}

run_tests() {
  local flags=("${test_args[@]}") launcher program n transport axis memory solver
  read -ra launcher <<<"$MPIRUN"
  # The driver compiles those kernels in the other tests, and a node need not have a toolkit.
  [[ $FERROGRID_DEVICE == cpu ]] || flags+=(--include-ignored --skip assembles_with_ptxas)
  for program in "$bin"/{tests,collective}/*; do
    step "suite-${program##*/}" "$program" "${flags[@]}"
  done
  example halo alone "$bin/examples/halo" --n 1021 --iters 3
  example devices alone "$bin/examples/devices"
  [[ $FERROGRID_DEVICE == cpu ]] || example cust_kernel alone "$bin/examples/cust_kernel"
  example scaling alone "$bin/examples/scaling" --n 24 --steps 2
  example scaling threads "$bin/examples/scaling" --n 24 --steps 2 --ranks 3
  for transport in "${transports[@]}"; do
    [[ $transport != nccl ]] || continue
    for solver in heat poisson stokes cavity euler lbm vlasov mhd seismic; do
      example $solver "threads-$transport" env EXAMPLES=$solver TRANSPORTS="$transport" MPIRUN=threads \
        "$here/check-same-bits" "$bin/examples" 1 5
    done
  done
  for n in "${rank_counts[@]}"; do
    for program in "$bin"/collective/*; do
      step "suite-${program##*/}-ranks$n" "${launcher[@]}" -n "$n" "$program" "${flags[@]}"
    done
    example scaling "ranks$n" "${launcher[@]}" -n "$n" "$bin/examples/scaling" --n 24 --steps 2
    for transport in "${transports[@]}"; do
      for axis in 0 1; do
        for memory in device managed; do
          example halo "ranks$n-$transport-axis$axis-$memory" "${launcher[@]}" -n "$n" \
            "$bin/examples/halo" --n 1021 --iters 3 \
            --axis $axis --memory $memory --transport "$transport"
        done
      done
      for solver in heat poisson stokes cavity euler lbm vlasov mhd seismic; do
        example $solver "ranks$n-$transport" env EXAMPLES=$solver TRANSPORTS="$transport" \
          "$here/check-same-bits" "$bin/examples" "$n"
      done
    done
  done
}

run_sanitizer() {
  local program tool
  # Tests provoke refused calls on purpose, and the unit tests never start the driver.
  local sanitize=(compute-sanitizer --error-exitcode 1 --report-api-errors no --require-cuda-init no
    --target-processes all)
  # These fault on purpose, need two kernels to run at once, start MPI ranks of their own, or hide
  # the GPU, which the sanitizer does not let them.
  local skip=(--skip faults:: --skip independent_work --skip ::launch_ --skip asked_for_and_missing)
  export FERROGRID_STRESS_OPERATIONS=2000
  for program in "$bin"/{tests,collective}/*; do
    local flags=("${skip[@]}" "${test_args[@]}")
    # Elsewhere the ignored tests are the large ones, which would take too long.
    [[ $program != */tests/device ]] || flags+=(--include-ignored)
    step "memcheck-${program##*/}" "${sanitize[@]}" "$program" "${flags[@]}"
  done
  for tool in memcheck racecheck synccheck; do
    [[ $tool == memcheck || ! -e $bin/collective/step ]] ||
      step "$tool-sweeps" "${sanitize[@]}" --tool $tool "$bin/collective/step" --skip _threads every_plan
    example halo $tool "${sanitize[@]}" --tool $tool "$bin/examples/halo" --n 253 --iters 2
    example poisson $tool "${sanitize[@]}" --tool $tool "$bin/examples/poisson" --n 16
    example stokes $tool "${sanitize[@]}" --tool $tool "$bin/examples/stokes" --n 7 --axes 3 --tolerance 0.01
    example cavity $tool "${sanitize[@]}" --tool $tool "$bin/examples/cavity" --taylor-green --n 9 --time 0.5
    example poisson multigrid-$tool "${sanitize[@]}" --tool $tool "$bin/examples/poisson" --n 19 --multigrid
    example euler $tool "${sanitize[@]}" --tool $tool "$bin/examples/euler" --n 9 --time 0.05
    example lbm $tool "${sanitize[@]}" --tool $tool "$bin/examples/lbm" --n 9 --steps 3
    example vlasov $tool "${sanitize[@]}" --tool $tool "$bin/examples/vlasov" --time 0.2
    example mhd $tool "${sanitize[@]}" --tool $tool "$bin/examples/mhd" --n 32 --steps 1
    example scaling $tool "${sanitize[@]}" --tool $tool "$bin/examples/scaling" --n 16 --steps 1 --ranks 2
  done
}

run_benchmarks() {
  local filter ours=$logs/ferrogrid.json theirs=$logs/peers.json
  read -ra filter <<<"$pattern"
  pattern='' JOBS=1 LIMIT=${LIMIT:-1200}
  rm -f "$ours" "$theirs"
  step ferrogrid "$bin/benches/workloads" --json "$ours" "${filter[@]}"
  wait
  cat "$logs/ferrogrid.log"
  ((${#peers[@]})) || return 0
  step peers python3 "$here/peers/run.py" "${filter[@]}" --json "$theirs" --peers "${peers[@]}"
  step comparison python3 "$here/peers/compare.py" "$ours" "$theirs"
  wait
  cat "$logs/comparison.log"
}

summarise() {
  local name failed=()
  for name in "${steps[@]}"; do
    grep -q '^ok' "$logs/$name.verdict" && continue
    failed+=("$name")
    printf '\n--- %s\n' "$logs/$name.log"
    tail -n 25 "$logs/$name.log"
  done
  echo
  for name in "${failed[@]}"; do cat "$logs/$name.verdict"; done
  ((${#steps[@]})) || echo "no step of \`$mode\` matches \`$pattern\`"
  echo "steps: $((${#steps[@]} - ${#failed[@]})) passed, ${#failed[@]} failed"
  ((${#steps[@]} > 0 && ${#failed[@]} == 0))
}

case $mode in
  test) run=run_tests ;;
  bench) run=run_benchmarks ;;
  sanitize) run=run_sanitizer ;;
  *) sed -n '2,/^set/s/^# \?//p' "$0" >&2 && exit 2 ;;
esac
# The programs and their files lie beside this script, where the other nodes of a job can see them.
tar -xzf "$here/programs.tar.gz" -C "$here" && mkdir -p "$logs" || exit
scratch=$(mktemp -d -p "$here") && cd "$scratch" || exit
trap 'rm -rf "$scratch"' EXIT
$run
wait
summarise
