# The commands of the README and the tutorial work in an empty folder, links resolve, the README
# names every page and command, and rustdoc has no warnings.
install_debian g++
cuda=$(install_nvcc 12.1.105)
lychee=$(install_conda lychee-0.23.0 lychee=0.23.0)
cargo build -p warpsim
toolkit=("$cuda"/targets/*-linux)
export PATH=$(realpath "${CARGO_TARGET_DIR:-target}/debug"):$cuda/bin:$PATH
export NVCC_APPEND_FLAGS="-I${toolkit[0]}/include -L${toolkit[0]}/lib"
readme=$PWD/README.md tutorial=$PWD/docs/guide/tutorial.md
work=$(realpath "$(mktemp -d)")
trap 'rm -rf "$work"' EXIT

fail() {
  echo "$1" >&2
  exit 1
}

# The lines of a page's code blocks in a language.
blocks() { sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}" "$2"; }

# Text without its figures, which follow the model.
shape() { sed -E "s|$work/tutorial/||; s/[0-9][0-9,.]*/N/g; s/ +/ /g; s/^ //"; }

mkdir "$work/tutorial" "$work/readme"
(
  cd "$work/tutorial"
  # A block that starts with `// NAME` is a file.
  awk '/^```/ { file = ""; first = 1; next } first && /^\/\/ / { file = $2 } { first = 0 }
    file { print >file }' "$tutorial"
  blocks sh "$tutorial" >../tutorial.sh
  bash -eux ../tutorial.sh | shape >../printed
  if blocks text "$tutorial" | shape | grep --invert-match --fixed-strings --line-regexp --file ../printed; then
    fail "the tutorial shows these lines, but its commands do not print them"
  fi
  grep --quiet 'kepler\.cu:13' runs.html || fail "the report lacks the loop's source line"
  grep --quiet '<svg' study/report.html || fail "the study's report has no chart"

  cd ../readme
  cp ../tutorial/kepler.cu app.cu
  # Other groups run the cargo commands, and the tutorial has run a study.
  blocks sh "$readme" | sed '/^cargo /d; /^warpsim study/d; s/ && /\n/' >../readme.sh
  bash -eux ../readme.sh >/dev/null
)

"$lychee/bin/lychee" --offline --include-fragments --no-progress README.md docs/*/*.md
for page in docs/*/*.md; do
  grep --quiet --fixed-strings "]($page) |" README.md || fail "the README's table lacks $page"
done
commands=$(warpsim --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p' | grep --invert-match '^help$')
for command in $commands; do
  grep --quiet "^|.*\`$command\`" README.md || fail "the README's table lacks $command"
done

RUSTDOCFLAGS='-D warnings' cargo doc --workspace --no-deps
