# `cargo install` from a git URL, and from the packages that `cargo package` makes, each gives a
# binary that works once its sources are gone.
install_debian jq git g++
cuda=$(install_nvcc 12.1.105)
work=$(mktemp -d)
copy=$work/warpsim-$$
clean_up() {
  rm -rf "$work" "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/"$(basename "$copy")"-*
}
trap clean_up EXIT

toolkit=("$cuda"/targets/*-linux)
"$cuda/bin/nvcc" -I"${toolkit[0]}/include" -L"${toolkit[0]}/lib" -cudart shared \
  tests/cuda/histogram.cu -o "$work/histogram"

# Unoptimised, and in one folder that is kept, so that dependencies are compiled once.
export CARGO_TARGET_DIR=$PWD/target/install
export CARGO_PROFILE_RELEASE_OPT_LEVEL=0
export CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16 CARGO_PROFILE_RELEASE_PANIC=abort

# A repository of the working tree, with what is not committed yet.
mkdir "$copy"
tar --create --exclude=./target --exclude=./.git . | tar --extract --no-same-owner --directory "$copy"
cd "$copy"
git init --quiet
git add --all
git -c user.name=ci -c user.email=ci@localhost -c commit.gpgsign=false commit --quiet --message copy

crates=$(cargo metadata --no-deps --format-version 1 | jq -c '[.packages[] | select(.publish != [])]')
incomplete=$(jq -r '.[] | select([.description, .license, .readme, .rust_version, .keywords[0],
  .categories[0]] | any(. == null)) | .name' <<<"$crates")
if [[ -n $incomplete ]]; then
  echo "these crates lack some of the workspace's package metadata:" $incomplete >&2
  exit 1
fi

# Cargo takes each path for a new crate, so what earlier runs made of ours is of no use.
cargo clean --quiet --release $(jq -r '.[] | "--package=\(.name)"' <<<"$crates")
cargo install --quiet --locked --git "file://$copy" --root "$work/from-git" warpsim

# The packages name each other by version alone. Patches stand in for the registry that would have them.
cargo package --quiet --workspace --locked --no-verify --target-dir "$work/packaged"
mkdir -p "$work/crates/.cargo"
cd "$work/crates"
echo '[patch.crates-io]' >.cargo/config.toml
while read -r name version; do
  tar --extract --file "$work/packaged/package/$name-$version.crate"
  mv "$name-$version" "$name"
  cmp "$name/LICENSE" "$copy/LICENSE"
  if [[ $name != warpsim ]]; then echo "$name.path = '$name'" >>.cargo/config.toml; fi
done < <(jq -r '.[] | "\(.name) \(.version)"' <<<"$crates")
rm -rf "$copy"
cd warpsim
# Enters the patches in the package's lock file, and keeps its other versions.
cargo update --quiet --workspace
cargo install --quiet --locked --path . --root "$work/from-packages"

cd "$work"
rm -rf crates "${CARGO_HOME:-$HOME/.cargo}"/git/checkouts/"$(basename "$copy")"-*

for origin in git packages; do
  mkdir "$work/use of $origin"
  cd "$work/use of $origin"
  warpsim=$work/from-$origin/bin/warpsim
  "$warpsim" --version

  "$warpsim" run newton --json run.json >/dev/null
  echo 'Sweep(workloads: ["newton"], axes: {"sm.count": [15]})' >sweep.ron
  "$warpsim" sweep sweep.ron --out swept >/dev/null
  grep -q "^newton,15,ok,$(jq .total.cycles run.json)," swept/results.csv
  "$warpsim" report run.json --out run.html
  "$warpsim" report swept --out sweep.html
  grep -q '<svg' run.html
  grep -q 'sm\.count' sweep.html

  "$warpsim" exec --json exec.json -- "$work/histogram" >printed 2>summary
  grep -qx PASS printed
  (($(jq .total.cycles exec.json) > 0))

  source <("$warpsim" completions bash)
  COMP_WORDS=(warpsim swe) COMP_CWORD=1
  _warpsim warpsim swe warpsim
  [[ ${COMPREPLY[*]} == sweep ]]
done
cmp "$work"/use*/swept/results.csv
