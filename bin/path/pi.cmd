@"%STRATA_PI_NODE%" "%~dp0pi" %*
