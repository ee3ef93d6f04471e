<?php
// Makes PHPUnit write JUnit XML beside this file. PHP runs this before every script, and it leaves the others alone.

// This file has taken the place of the user's own `auto_prepend_file`, if there is one.
if ($agenticLoopPrepended = call_user_func(function () {
    $prepended = '';
    foreach (explode(',', php_ini_loaded_file() . ',' . php_ini_scanned_files()) as $file) {
        $settings = is_file(trim($file)) && basename(trim($file)) !== 'report.ini' ? @parse_ini_file(trim($file)) : [];
        $prepended = isset($settings['auto_prepend_file']) ? $settings['auto_prepend_file'] : $prepended;
    }
    return $prepended;
})) {
    require_once $agenticLoopPrepended;
}
unset($agenticLoopPrepended);

call_user_func(function () {
    $words = isset($_SERVER['argv'][0]) ? $_SERVER['argv'] : [''];
    if (!preg_match('/^phpunit(-[0-9.]+)?(\.phar)?$/', basename($words[0])) || !is_writable(__DIR__)) {
        return;
    }

    // A run that a test starts is not one of the project's.
    $name = 'PHP_INI_SCAN_DIR';
    $folders = implode(PATH_SEPARATOR, array_slice(explode(PATH_SEPARATOR, (string) getenv($name)), 0, -1));
    unset($_SERVER[$name], $_ENV[$name]);
    if (function_exists('putenv')) {
        putenv($folders === '' ? $name : "$name=$folders");
    }

    // PHPUnit writes only one such report. If the project asks for one too, it gets a copy.
    $line = implode("\0", $words);
    $theirs = '';
    if (preg_match('/\0--log-junit[=\0]([^\0]+)/', $line, $found)) {
        list($line, $theirs, $base) = [str_replace($found[0], '', $line), $found[1], getcwd()];
    } elseif (!preg_match('/\0--no-(configuration|logging)\b/', $line) && class_exists('DOMDocument')) {
        $place = preg_match('/\0(?:--configuration[=\0]|-c\0?)([^\0]+)/', $line, $found) ? $found[1] : '.';
        $configs = [$place, "$place/phpunit.xml", "$place/phpunit.dist.xml", "$place/phpunit.xml.dist"];
        $config = current(array_filter($configs, 'is_file'));
        $document = new DOMDocument();
        if ($config && @$document->load($config)) {
            $query = 'string(//logging/junit/@outputFile | //logging/log[@type="junit"]/@target)';
            list($theirs, $base) = [(new DOMXPath($document))->evaluate($query), dirname(realpath($config))];
        }
    }
    $ours = __DIR__ . '/TEST-' . uniqid(getmypid() . '-') . '.xml';
    if ($theirs !== '') {
        $theirs = preg_match('~^([/\\\\]|\w+:)~', $theirs) ? $theirs : "$base/$theirs";
        register_shutdown_function(function () use ($ours, $theirs) {
            if (is_file($ours)) {
                strpos($theirs, '://') || is_dir(dirname($theirs)) || @mkdir(dirname($theirs), 0777, true);
                @copy($ours, $theirs);
            }
        });
    }

    $words = explode("\0", $line);
    array_splice($words, 1, 0, ['--log-junit', $ours]);
    $_SERVER['argv'] = $words;
    $_SERVER['argc'] = count($words);
});
