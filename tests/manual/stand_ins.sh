# Stands in for ./dev, and for a second terminal. shell_test.py sources this before a page's lines.
set -euo pipefail

kiln() { "$BUILT/kiln" "$@"; }

# A daemon that would hold its terminal goes to the background, once it serves.
kilnd() {
  case " $* " in
    *" --print-config "* | *" --standby "*) "$BUILT/kilnd" "$@" ;;
    *)
      : >kilnd.log
      "$BUILT/kilnd" "$@" 2>>kilnd.log &
      until grep --quiet "listening on" kilnd.log; do
        kill -0 $! || { cat kilnd.log >&2 && return 1; }
        sleep 0.02
      done
      ;;
  esac
}

./dev() {
  case $1 in
    kiln | kilnd | grpcurl | python) "$@" ;;
    bazel) [[ $2 == build && -e bazel-bin/${3/://} ]] ;;
    # These build the checkout or take minutes. //examples:examples_test runs the demo,
    # //tests/bench:bench_test the benchmark, and `./dev check` the packages.
    demo | test | bench | package) ;;
    *) echo "there is no stand-in for ./dev $1" >&2 && return 1 ;;
  esac
}
