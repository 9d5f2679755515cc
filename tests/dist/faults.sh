#!/usr/bin/env bash
# A job that goes wrong ends soon, says why, and can be resumed.
#
#   tests/dist/faults.sh FAULTY_JOB
set -euo pipefail
job=$(realpath "$1")
folder=$(mktemp --directory)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

fail() {
  cat output >&2
  echo "FAILED: $*" >&2
  exit 1
}

# run RANKS [FAULT]
run() {
  timeout --kill-after=5 120 mpirun --allow-run-as-root --oversubscribe --bind-to none \
    -n "$1" "$job" "${@:2}" >output 2>&1
}

# expect_failure FAULT PATTERN
expect_failure() {
  local status=0
  rm -f checkpoint
  run 2 "$1" || status=$?
  ((status != 0 && status != 124)) || fail "with the fault $1, the status is $status"
  grep --quiet --extended-regexp "$2" output || fail "the fault $1 is not reported as: $2"
}

expect_failure model 'models differ: rank 0 has "weight" as f32\[1, 8\], where rank 1 has "weight" as f32\[2, 8\]'
expect_failure data 'rank 0 has 50 rows in batches of 7, and rank 1 has 49'
expect_failure lone_save 'rank 0 is at save_checkpoint.*, but rank 1 is at'
expect_failure skip 'from row 0, but rank 1 .* from row 7'
expect_failure leave 'rank 1 is at the end of the program'
WEFT_DIST_TIMEOUT=5 expect_failure freeze 'rank 0 has waited 5 s'

SLURM_STEP_NUM_TASKS=2 "$job" >output 2>&1 && fail "tasks that MPI had not joined went on"
grep --quiet 'srun --mpi=pmix' output || fail "tasks that MPI had not joined got no advice"

rm -f checkpoint
run 1 || fail "one rank did not train"
mv output whole
expect_failure kill 'rank 1 .* signal 9'
run 3 || fail "three ranks did not resume"
# It goes on from step 11 to 24, with the losses of a run that never stopped.
awk 'FNR == NR { want[$2] = $3; next }
  $1 == "loss" { count++; wrong += $2 != 10 + count || ($3 - want[$2]) ^ 2 > (1e-4 * $3) ^ 2 }
  END { exit count != 14 || wrong }' whole output || fail "the resumed run differs from $(cat whole)"
