- id: imgcompress
  name: imgcompress
  description: Replace each image with the smallest file that has no visible loss.
  entry: imgcompress compress --in-place
  language: python
  language_version: python3.14
  files: (?i)\.(a?png|jpe?g|gif|webp|avif)$
  # The command already uses every core.
  require_serial: true
- id: imgcompress-check
  name: imgcompress --check
  description: Fail if an image could be made smaller, and change nothing.
  entry: imgcompress compress --check
  language: python
  language_version: python3.14
  files: (?i)\.(a?png|jpe?g|gif|webp|avif)$
  require_serial: true
