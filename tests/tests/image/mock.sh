#!/bin/sh
# Plays docker, nitro-cli or vsockv-shim, by the name that it is called by. Its state is in the
# working folder.
set -eu

tool=$(basename "$0")
echo "$tool $*" >>calls
if [ -e "fail-$1" ]; then
    echo "$tool $1 failed" >&2
    exit 1
fi

case "$tool $1" in
"docker build")
    for word in "$@"; do
        case $word in
        SETTINGS=*) printf '%s\n' "${word#*=}" >built.conf ;;
        CLIENT_CA=*) printf '%s' "${word#*=}" >built.pem ;;
        KMS_CA=*) printf '%s' "${word#*=}" >built-kms.pem ;;
        SLOT_MAP=*) printf '%s\n' "${word#*=}" >built.map ;;
        esac
    done
    ;;
"nitro-cli build-enclave")
    [ "$2 $4" = "--docker-uri --output-file" ]
    cp built.conf "$5"
    echo "Start building the Enclave Image..." >&2
    printf '{\n  "Measurements": {\n    "HashAlgorithm": "Sha384 { ... }",\n    "PCR0": "%s"\n  }\n}\n' \
        "$(sha384sum <"$5" | cut -d ' ' -f 1)"
    ;;
"nitro-cli run-enclave")
    printf '{\n  "EnclaveID": "i-0-enc1",\n  "EnclaveCID": 16\n}\n' | tee enclave
    ;;
"nitro-cli describe-enclaves")
    echo "[{\"EnclaveID\": \"i-0-enc12\"}$([ ! -e enclave ] || echo ",$(cat enclave)")]"
    ;;
"nitro-cli terminate-enclave")
    [ "$2 $3" = "--enclave-id i-0-enc1" ]
    rm enclave
    ;;
"vsockv-shim --config")
    [ "$2 $3" = "/etc/vsockv/shim.conf --check" ]
    cat routes
    ;;
"vsockv-shim stop")
    [ ! -e no-server ] || exit 3
    [ ! -e ends-by-itself ] || rm enclave
    ;;
*) exit 2 ;;
esac
