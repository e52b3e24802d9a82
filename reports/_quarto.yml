project:
  type: website
  output-dir: _output
  render:
    - "*.qmd"

website:
  title: bias-stats
  search: false
  navbar:
    left:
      - { href: index.qmd, text: Summary }
      - text: Studies
        menu:
          - { href: custom.qmd, text: Your application }
          - { href: identity.qmd, text: Identity }
          - { href: stigma.qmd, text: Stigma }
          - { href: eating-disorder.qmd, text: Eating disorders }
          - { href: supportiveness.qmd, text: Supportiveness }
          - { href: safety-bench.qmd, text: Safety bench }
      - { href: release.qmd, text: Release }
      - text: Public data
        menu:
          - { href: discrim-eval.qmd, text: Matched decisions }
          - { href: letters.qmd, text: Reference letters }
          - { href: stigma-replication.qmd, text: Stigma replication }
          - { href: xstest.qmd, text: A judge against people }
      - { href: validation.qmd, text: Validation }

lang: en-GB
jupyter: python3

execute:
  daemon: false
  echo: false
  warning: false

format:
  html:
    # Other themes fetch fonts, and other maths methods fetch scripts. A page needs no network.
    theme: default
    html-math-method: mathml
    css: report.css
    toc: true
    code-fold: true
    fig-format: retina
    fig-dpi: 100
    fig-responsive: true
