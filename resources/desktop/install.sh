#!/bin/sh
# Installs or upgrades ProtoLab for the current user: the app, a menu entry, the .protolab file type
# and the protolab command. With --uninstall, removes them. Projects and preferences are kept.
set -eu

source_directory=$(dirname "$(readlink -f "$0")")
data_directory=${XDG_DATA_HOME:-$HOME/.local/share}
app_directory=$data_directory/protolab-app
desktop_entry=$data_directory/applications/protolab.desktop
icon=$data_directory/icons/hicolor/scalable/apps/protolab.svg
mime_package=$data_directory/mime/packages/protolab.xml
command_link=$HOME/.local/bin/protolab

copy_app() {
    [ "$source_directory" != "$(readlink -f "$app_directory")" ] || return 0
    # The installed version stays intact if the copy fails.
    rm -rf "$app_directory.new"
    mkdir -p "$data_directory"
    cp -RP "$source_directory" "$app_directory.new" || { rm -rf "$app_directory.new"; exit 1; }
    rm -rf "$app_directory"
    mv "$app_directory.new" "$app_directory"
}

write_desktop_entry() {
    # The Desktop Entry Specification unescapes an Exec value twice: as a string, then as arguments.
    escaped_path=$(printf %s "$app_directory/protolab" | sed 's/["`$\]/\\&/g; s/\\/\\\\/g; s/%/%%/g')
    mkdir -p "$(dirname "$desktop_entry")"
    {
        grep -v '^Exec=' "$app_directory/protolab.desktop"
        printf 'Exec="%s" %%f\n' "$escaped_path"
    } >"$desktop_entry"
}

install_app() {
    if [ ! -x "$source_directory/protolab" ]; then
        echo "$source_directory has no protolab executable. Unpack the whole archive first." >&2
        exit 1
    fi
    copy_app
    write_desktop_entry
    install -Dm644 "$app_directory/protolab.svg" "$icon"
    install -Dm644 "$app_directory/protolab.xml" "$mime_package"
    # A command from another installation, such as pip's, is not replaced.
    if [ ! -e "$command_link" ]; then
        mkdir -p "$(dirname "$command_link")"
        ln -sf "$app_directory/protolab" "$command_link"
    fi
    echo "ProtoLab is installed in $app_directory. Open it from the applications menu."
}

uninstall_app() {
    if [ "$(readlink "$command_link")" = "$app_directory/protolab" ]; then rm "$command_link"; fi
    rm -rf "$app_directory" "$desktop_entry" "$icon" "$mime_package"
    echo "ProtoLab is uninstalled."
}

update_database() {
    if command -v "$1" >/dev/null && [ -d "$2" ]; then "$1" "$2"; fi
}

case "$*" in
    "") install_app ;;
    --uninstall) uninstall_app ;;
    *) echo "usage: $0 [--uninstall]" >&2; exit 2 ;;
esac
update_database update-mime-database "$data_directory/mime"
update_database update-desktop-database "$data_directory/applications"
