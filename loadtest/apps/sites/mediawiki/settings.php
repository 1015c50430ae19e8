<?php
// The installer's settings, and then this wiki's own.

$folder = getenv('SITE_FOLDER');
require "$folder/LocalSettings.php";

$wgArticlePath = '/wiki/$1';
$wgEnableUploads = true;
$wgUploadDirectory = "$folder/root/w/images";
$wgUseImageMagick = false;
$wgCacheDirectory = "$folder/cache";
$wgPingback = false;
$wgEnableEmail = false;
$wgJobRunRate = 0;  // the scenario runs the queue, as cron would

// What the preset asks for.
$wgUseCdn = true;
$wgCdnServers = [getenv('SITE_PROXY')];
$wgCdnServersNoPurge = ['127.0.0.1'];
$wgServer = getenv('SITE_HOME');
$wgInternalServer = str_replace('https:', 'http:', $wgServer);
