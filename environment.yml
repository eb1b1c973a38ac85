name: second-opinion
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11.2,<3.12
  - make
  - pip
  - gensim=4.4.*
  - jupyter-book=1.0.4.*
  - pytorch-cpu=2.13.0
  - pip:
      # Everything else comes as pyproject.toml asks.
      - --editable .[cluster,dev,lab]
