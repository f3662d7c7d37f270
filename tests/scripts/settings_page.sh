# The manual lists exactly the settings that there are. `make coverage` writes its page.
# test:
set -euo pipefail
campion info | grep -o '^ *CAMPION_[A-Z_]*' | tr -d ' ' | sort -u >settings
[[ -s settings ]]
grep -o '^| `CAMPION_[A-Z_]*' "$ROOT/docs/reference/settings.md" | tr -d '|` ' | sort | diff settings -
