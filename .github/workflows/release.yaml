name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal -c clippy -c rustfmt && rustup default 1.95
      - name: The tag names the crate's version
        run: test "$GITHUB_REF_NAME" = "v$(cargo metadata --no-deps --format-version 1 | jq -r '.packages[0].version')"
      - run: .ci/run
      - run: scripts/check-install

  macos:
    needs: verify
    runs-on: macos-15
    env:
      TARGET: aarch64-apple-darwin
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo build --release --locked --bin rayform
      - run: target/release/rayform check
      - run: tar -czf "rayform-$GITHUB_REF_NAME-$TARGET.tar.gz" LICENSE README.md -C target/release rayform
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ env.TARGET }}
          path: rayform-*.tar.gz

  linux:
    needs: verify
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, arch: amd64, target: x86_64-unknown-linux-gnu}
          - {runner: ubuntu-24.04-arm, arch: arm64, target: aarch64-unknown-linux-gnu}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      ARCH: ${{ matrix.arch }}
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCH"
          docker build --tag "$image" .
          docker run --rm "$image" --version
          docker cp "$(docker create "$image"):/usr/local/bin/rayform" .
          ./rayform check
          tar -czf "rayform-$GITHUB_REF_NAME-$TARGET.tar.gz" LICENSE README.md rayform
          docker push "$image"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ env.TARGET }}
          path: rayform-*.tar.gz

  publish:
    needs: [macos, linux]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: One image for both architectures
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum rayform-*.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes rayform-*.tar.gz SHA256SUMS
