name: Book

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      profile:
        description: Which profile to build and publish
        type: choice
        options: [quick, full]
        default: quick

permissions:
  contents: read

env:
  PROFILE: ${{ inputs.profile || vars.BOOK_PROFILE || 'quick' }}
  SECOND_OPINION_STRICT: "1"

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 360
    defaults:
      run:
        shell: bash -el {0}  # a login shell, which activates the environment
    steps:
      - uses: actions/checkout@v7
      - name: Install, with the CPU build of PyTorch
        uses: mamba-org/setup-micromamba@v3
        with:
          environment-file: environment.yml
          cache-downloads: true
        env:
          PIP_CONSTRAINT: ${{ github.workspace }}/requirements.txt
      - name: Lint and test
        run: make lint test
      - name: Build the book
        run: make book PROFILE="$PROFILE"
      - name: Test it in a browser
        run: pytest tests/book/test_browser.py
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  deploy:
    if: github.ref == 'refs/heads/main' && github.event_name != 'pull_request'
    needs: build
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v5
