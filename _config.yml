title: Second Opinion
author: The Second Opinion developers
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", "_build"]

execute:
  execute_notebooks: "off"  # papermill has run them

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

latex:
  use_jupyterbook_latex: false

html:
  extra_footer: For research and teaching. Not for decisions about a patient.

sphinx:
  config:
    # Fewer than the defaults, of which Thebe throws an error on every page.
    extensions:
      [sphinx_comments, sphinx_copybutton, myst_nb, jupyter_book, sphinx_external_toc, sphinx_book_theme,
       sphinx.ext.autodoc, second_opinion.runtime.building.extension]
    autodoc_default_options: {members: true, imported-members: true}
    autodoc_member_order: bysource
    autodoc_preserve_defaults: true
    copybutton_prompt_text: "$ "
    copybutton_line_continuation_character: "\\"
    html_copy_source: false
    html_domain_indices: false
    html_use_index: false
    html_js_files: [book.js]
    html_search_scorer: book/_static/scorer.js
    html_static_path: [book/_static, mathjax]
    html_css_files: [book.css]
    html_context: {default_mode: auto}
    html_favicon: book/_static/icon.svg
    html_theme_options:
      navbar_persistent: []  # otherwise the phone menu is dead and search appears twice
      search_bar_text: Search the book
      use_download_button: false  # each chapter has its own links, which also work from disk
      use_fullscreen_button: false
      home_page_in_toc: true
    mathjax_path: tex-svg-full.js
    myst_heading_anchors: 3
    nb_code_prompt_show: Show {type}
    nb_code_prompt_hide: Hide {type}
    nb_merge_streams: true
    add_module_names: false
    toc_object_entries: false
    suppress_warnings: [myst.domains]
    nitpick_ignore_regex: [["py:.*", ".*"]]  # other libraries' types; linking them needs a network
