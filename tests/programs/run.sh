#!/usr/bin/env bash
# Usage: run.sh WARPSIM, with nvcc on the PATH.
# Takes a program of several kernels and two modules through every command.
set -euo pipefail
warpsim=$(realpath "$1")
sources=$(dirname "$(realpath "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/my app" "$work/scratch"
cd "$work/my app"
export TMPDIR=$work/scratch

fail() {
  echo "line ${BASH_LINENO[-2]}: $1" >&2
  cat "$work/said" >&2
  exit 1
}

# Runs warpsim, and expects a status.
expect() {
  local expected=$1 status=0
  shift
  timeout 300 "$warpsim" "$@" >"$work/said" 2>&1 || status=$?
  if ((status != expected)); then fail "$*: status $status, expected $expected"; fi
}

says() { grep --quiet --extended-regexp -- "$1" "$work/said" || fail "nothing about $1"; }
has() { grep --quiet --extended-regexp -- "$2" "$1" || fail "$1 lacks $2"; }

# The first value of a key in a JSON result.
value() { grep --max-count 1 "\"$2\":" "$1" | tr -d ' ,' | cut -d: -f2; }
holds() { awk "BEGIN { exit !($1) }" || fail "not true: $1"; }

# The relative L1 loss between the pixels of two pictures of this many, worked out apart from warpsim.
loss() {
  paste <(tail -c "$3" "$1" | od -An -v -tu1 -w1) <(tail -c "$3" "$2" | od -An -v -tu1 -w1) |
    awk '{ lost += $1 > $2 ? $1 - $2 : $2 - $1; all += $2 } END { printf "%.9f", lost / all }'
}

nvcc -cudart shared "$sources"/{render,shade}.cu -o render
nvcc -cudart shared -ftz=true "$sources"/{render,shade}.cu -o other
echo 1 >brightness.txt
printf '\xef\xbb\xbfProgram(command: ["./render", "64", "out.pgm"], inputs: ["brightness.txt"],\r
  outputs: [(file: "out.pgm")], confirm: [["./render", "80", "out.pgm"]])\r\n' >render.ron
quick=(--input brightness.txt -- ./render 64 out.pgm)
herding=(--config gtx480-branch-herding)

# A run is apart, and has the cycles of `exec` and the loss of its picture.
expect 2 compare ./render --configs gtx480
says '-- \./render'
expect 3 run -- ./render 64 out.pgm
says 'status 2: no brightness'
expect 0 run render.ron "${herding[@]}" --json herded.json --dump dumped
[[ ! -e out.pgm ]] || fail "a run wrote to the user's folder"
expect 0 exec --json exec.json -- ./render 64 exact.pgm
inside=$(sed -n 's/^inside //p' "$work/said")
expect 0 run --json exact.json --record render.trace "${quick[@]}"
says 'refine .*%'
holds "$(value exact.json cycles) == $(value exec.json cycles)"
lost=$(loss dumped/out.pgm exact.pgm 4096)
holds "$lost > 0 && ($(value herded.json loss) - $lost) ^ 2 < 1e-16"
expect 0 run "${herding[@]}" --json copies.json "${quick[@]}"
has copies.json '"dtype": "F32"'
holds "$(value copies.json loss) > 0"
expect 0 report exact.json herded.json --out both.html
has both.html 'render 64 out.pgm on gtx480-branch-herding'
has both.html '<img alt="out.pgm: difference'

# Traces.
expect 0 compare render.trace render.ron --configs gtx480,gtx480-pwr --csv both.csv
[[ $(sed -n 3p both.csv | cut -d, -f3) == "$(sed -n 5p both.csv | cut -d, -f3)" ]] || fail "a trace differs"
expect 0 replay render.trace --time refine --json one.json
holds "$(value one.json launch_count) == 1 && $(value one.json untimed_launches) == 2"
expect 2 herd render.trace --max-loss 0.1 --out no
says 'no values'

# Programs that fail, never end or do not repeat.
expect 3 run "${herding[@]}" "${quick[@]}" check "$inside"
says 'the check failed'
expect 3 run "${herding[@]}" "${quick[@]}" wait "$inside"
says 'far longer'
expect 2 run "${herding[@]}" --output out.pgm "${quick[@]}" clock
says 'two exact runs'

# `scatter` makes the sites of `escape` unsafe only if it is launched.
expect 0 exec "${herding[@]}" --json unlaunched.json -- ./render 64 a.pgm
cmp a.pgm dumped/out.pgm
expect 0 exec "${herding[@]}" -- ./render 64 a.pgm scatter "$inside"

# What a search finds runs with other arguments, on this binary alone.
expect 0 exec --functional -- ./render 96 exact.pgm
for search in "tune ${herding[*]} --max-loss 0.02" "herd --max-loss 0.02" recombine; do
  read -ra words <<<"$search"
  folder=../${words[0]}
  expect 0 "${words[@]}" render.ron --out "$folder"
  says 'Confirmed|identical outputs'
  cycles=$(sed -n 's/^\(Chosen\|Recombined\).*(\([0-9,]*\) cycles.*/\2/p' "$work/said" | tail -1 | tr -d ,)
  expect 0 run "$folder" --config "$folder/config.ron" --json again.json
  holds "$(value again.json cycles) == $cycles && $cycles < $(value exact.json cycles)"
  expect 0 exec --apply "$folder" -- ./render 96 a.pgm
  if [[ $search == recombine ]]; then cmp a.pgm exact.pgm; else holds "$(loss a.pgm exact.pgm 9216) < 0.03"; fi
  expect 2 exec --apply "$folder" -- ./other 96 a.pgm
  says 'another binary'
done
for ptx in ../{herd,recombine}/*.ptx; do ptxas -w "$ptx" -o /dev/null; done
expect 0 neuralize render.ron --max-loss 0.05 --topology 2 --out ../neural
says 'Confirmed'
expect 0 exec --apply ../neural -- ./render 96 a.pgm
holds "$(loss a.pgm exact.pgm 9216) > 0 && $(loss a.pgm exact.pgm 9216) < 0.06"

# A sweep has failed points, a baseline, and an eye on its inputs.
sed "s/\"64\", \"out.pgm\"/&, \"check\", \"$inside\"/" render.ron >checked.ron
echo 'Sweep(workloads: ["render.ron", "checked.ron"], baseline: {"config": "gtx480"},
  axes: {"config": ["gtx480-branch-herding", "gtx480"]})' >sweep.ron
expect 1 sweep sweep.ron --out swept
has swept/results.csv '^checked.ron,gtx480-branch-herding,.*the check failed'
has swept/results.csv '^render.ron,gtx480,ok,.*,1.0,1.0,config=gtx480$'
expect 1 sweep sweep.ron --out swept
says ' 0 simulated'
echo 0.95 >brightness.txt
expect 1 sweep sweep.ron --out swept
says ' 4 simulated'

# A folder needs nothing beside it, and no run leaves anything behind.
rm render brightness.txt
expect 0 check ../tune
says 'kernel refine'
[[ -z $(ls -A "$TMPDIR") ]] || fail "a run left its folder"
