# NOT RUN: this project has never run this workflow. It publishes the course's site on GitHub Pages.
# In the repository's settings, set Pages > Source to "GitHub Actions". Then start it from the Actions tab.
name: Publish the site

on: workflow_dispatch

concurrency: pages

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: make setup
      - name: Run the lessons
        run: |
          source .venv/bin/activate
          delegation-lab site artifacts/site --notebooks \
            "https://mybinder.org/v2/gh/$GITHUB_REPOSITORY/$GITHUB_SHA?urlpath=lab/tree/notebooks/00_start_here.ipynb"
      - uses: actions/upload-pages-artifact@v5
        with:
          path: artifacts/site

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
