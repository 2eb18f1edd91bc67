name: Benchmark

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: benchmark-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  compare:
    # Runners differ too much for stored timings, so both builds are timed here, in turns.
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: head
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - name: Build base and head
        run: |
          for side in base head; do
            python -m venv "$side-venv"
            "$side-venv/bin/pip" install --quiet "./$side"
          done

      - name: Race them in turns, and compare
        # Both run the base's experiment, so that a change cannot ease its own test. Each round
        # resumes both files with one more repeat, and rounds go on while the verdict is unclear.
        run: |
          too_noisy=4
          not_comparable=5
          sides=(base head)
          for round in $(seq 15); do
            for side in "${sides[@]}"; do
              "$side-venv/bin/hamsi" bench base/benchmarks/ci.toml -o "$side.json" \
                --repeats "$round" > /dev/null
            done
            sides=("${sides[1]}" "${sides[0]}")
            if ((round < 5)); then continue; fi
            verdict=0
            head-venv/bin/hamsi compare base.json head.json --table markdown \
              --action-json action-benchmark.json > verdict.md || verdict=$?
            if ((verdict != too_noisy)); then break; fi
          done
          head-venv/bin/hamsi bench base/benchmarks/ci.toml -o head.json --repeats "$round" \
            --html report.html
          tee -a "$GITHUB_STEP_SUMMARY" < verdict.md
          if ((verdict == too_noisy)); then
            echo "::warning::The runner was too noisy to judge every figure."
            head-venv/bin/hamsi compare base.json head.json --score-only
          elif ((verdict == not_comparable)); then
            echo "::error::Base and head were not judged, since their results are not comparable."
            exit "$verdict"
          else
            exit "$verdict"
          fi

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: benchmark
          path: |
            *.json
            report.html
