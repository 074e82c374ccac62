# The pages of `report` in headless Chromium: sorting, saving a chart, hostile names, no requests.
install_debian chromium fonts-liberation
if ! command -v npm >/dev/null; then install_debian nodejs npm; fi
release=1.64.1
driver=${XDG_CACHE_HOME:-$HOME/.cache}/warpsim/playwright-$release
if [[ ! -e $driver/node_modules/playwright-core ]]; then
  npm install --prefix "$driver" --no-audit --no-fund "playwright-core@$release"
fi
cargo test -p warpsim --test cli --no-run
WARPSIM=$(realpath "${CARGO_TARGET_DIR:-target}/debug/warpsim") CHROMIUM=$(command -v chromium) \
  NODE_PATH=$driver/node_modules node --test tools/report/browser/pages.test.cjs
