name: gpucourse
channels:
  - conda-forge
dependencies:
  - python=3.12
  - cxx-compiler # for the host code of whole programs
  - jupyterlab>=4.1
  - matplotlib-base>=3.8
  - ml_dtypes>=0.5,!=0.7.0
  - mpmath>=1.3
  - numba>=0.61,<0.69
  - numpy>=2
  - pandas>=2.2
  - pillow>=10
  - psutil>=5.9
  - tqdm>=4.66
  - pip
  - pip:
      - -e .
