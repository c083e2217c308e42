load_from:
  - python_module:
      module_name: commonpile.definitions
      location_name: commonpile
