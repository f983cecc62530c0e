"""Run the published policy and the adaptive one on a real server. See docs/cost.md."""

from minicpm_math.cli.compare import command
from minicpm_math.cli.main import run

if __name__ == "__main__":
    run(command)
