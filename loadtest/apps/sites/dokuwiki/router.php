<?php
// For PHP's own server: runs Debian's DokuWiki with the configuration in SITE_FOLDER, and leaves files to the server.

if (!str_ends_with($_SERVER['SCRIPT_FILENAME'], '.php')) {
    return false;
}
define('DOKU_CONF', getenv('SITE_FOLDER') . '/conf/');
chdir(dirname($_SERVER['SCRIPT_FILENAME']));
require $_SERVER['SCRIPT_FILENAME'];
