# Calls .ci/release for a version tag, and uploads what it made.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  binary:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup default 1.95
      - run: .ci/release --only binary "$GITHUB_REPOSITORY" "$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.runner }}
          path: dist

  publish:
    needs: binary
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: .ci/release --only packages "$GITHUB_REPOSITORY" "$GITHUB_REF_NAME"
      - name: Upload the image
        run: |
          version=${GITHUB_REF_NAME#v}
          skopeo login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          skopeo copy --all "oci-archive:dist/drainguard-$version-image.tar" \
            "docker://ghcr.io/${GITHUB_REPOSITORY,,}:$version"
      - name: Upload the files
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file CHANGELOG.md dist/*
