title: "cardionb: the clock and the shape"
author: The cardionb authors
copyright: "2027"
only_build_toc_files: true

execute:
  execute_notebooks: "off" # papermill has run them already

parse:
  myst_enable_extensions: [amsmath, colon_fence, dollarmath]

html:
  use_download_button: true
  extra_footer: <p>Research software, not a medical device. MIT licence.</p>

sphinx:
  extra_extensions:
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx_exercise
    - sphinx-mathjax-offline
  config:
    nb_render_markdown_format: myst
    nb_merge_streams: true
    myst_heading_anchors: 3
    autodoc_member_order: bysource
    autodoc_typehints: none
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_theme_options:
      navbar_persistent: []
      home_page_in_toc: true
