#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. Each line on the console is a script, with its line ends escaped.
# The boot and every script are answered with a mark and an exit status.

/bin/busybox --install -s /bin
export PATH=/programs:/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
ip link set lo up
stty raw -echo
ulimit -n 16384

status=0
for module in /modules/*; do
    insmod "$module" || status=1
done

# The first process hears of each orphan's end, and that signal makes `read` lose part of its line.
(
    while printf '\036status %d\n' "$status" && IFS= read -r line; do
        printf %b "$line" >/tmp/script
        sh /tmp/script </dev/null
        status=$?
    done
)
exit
