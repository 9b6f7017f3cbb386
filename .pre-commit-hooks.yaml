- id: kourai-slop
  name: kourai slop
  description: Reports marketing, corporate, vague and passive wording. Add --fix to remove praise.
  entry: kourai slop
  language: python
  types_or: [markdown, rst, python]
- id: kourai-claims
  name: kourai claims
  description: Checks that the files, symbols, imports and citations that a text names are real.
  entry: kourai claims
  language: python
  types_or: [markdown, rst, python]
  require_serial: true
