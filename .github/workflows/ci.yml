name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The upgrade test runs a released commit.
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: programs
          create-args: docker-compose actionlint kubernetes-client
      - run: .ci/run
        shell: bash -el {0}

  stack:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - run: docker compose up --build --wait --wait-timeout 300 --scale learner=2
      - name: Grafana has the dashboards, and reads both learners' scores through Prometheus
        run: |
          grafana=http://127.0.0.1:3000/api
          source=$(curl -fsS $grafana/frontend/settings |
            jq -r '.datasources[] | select(.type == "prometheus") | .uid')
          holds() {
            for _ in $(seq 60); do
              curl -fsS "$grafana/datasources/proxy/uid/$source/api/v1/query" --get \
                --data-urlencode "query=$1" | jq -e '.data.result != []' && return
              sleep 2
            done
            return 1
          }
          holds 'count(headrace_shards > 0) == 2'
          holds pipeline:headrace_rolling_mae
          holds pipeline:headrace_rolling_confusion
          holds pipeline:headrace_rolling_roc_auc
          curl -fsS "$grafana/search?type=dash-db" | jq -e 'length == 2'
      - name: The scores need the token, Grafana has no admin, and headrace is not root
        run: |
          learner=http://$(docker compose port --index 1 learner 8000)
          token=$(docker compose exec -T learner cat /var/lib/headrace/token)
          status() { curl -s -o /dev/null -w '%{http_code}' "$@"; }
          test "$(status "$learner/scores")" = 401
          test "$(status -H "Authorization: Bearer $token" "$learner/scores")" = 200
          test "$(status -u admin:admin http://127.0.0.1:3000/api/admin/settings)" != 200
          test "$(docker compose exec -T learner id -u)" != 0
      - name: The stack comes back from its volumes
        run: |
          docker compose down
          docker compose up --wait --wait-timeout 300
      - if: failure()
        run: docker compose logs --no-color
