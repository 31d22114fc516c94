# The parent's side of a pod. The context is a folder with the three files that are copied below.
FROM amazonlinux:2023
RUN dnf install -y aws-nitro-enclaves-cli && dnf clean all \
    && mkdir -p /run/nitro_enclaves /var/log/nitro_enclaves
COPY run-enclave vsockv-shim /usr/local/bin/
COPY vsockv.eif /etc/vsockv/
