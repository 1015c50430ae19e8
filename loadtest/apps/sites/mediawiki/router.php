<?php
// For PHP's own server: the usual layout, with articles under /wiki and the rest under /w. Counts requests.

file_put_contents(getenv('SITE_FOLDER') . '/requests', '.', FILE_APPEND);
if (str_starts_with($_SERVER['REQUEST_URI'], '/w/')) {
    return false;
}
$_SERVER['SCRIPT_NAME'] = '/w/index.php';
require "$_SERVER[DOCUMENT_ROOT]/w/index.php";
