<#
.SYNOPSIS
Installs or upgrades ibmedic, and starts its service. Config and state are kept.
.PARAMETER Flags
For `ibmedic serve`, such as '--web.listen-address=:10315'. Give them at each upgrade.
.PARAMETER AllowFrom
The addresses that the firewall lets scrape. With none, no rule is added.
#>
#Requires -RunAsAdministrator
param([string[]] $Flags = @(), [string[]] $AllowFrom = @())
$ErrorActionPreference = 'Stop'

$folder = Join-Path $env:ProgramFiles 'ibmedic'
$program = Join-Path $folder 'ibmedic.exe'
$config = Join-Path (Join-Path $env:ProgramData 'ibmedic') 'config.yaml'

New-Item -ItemType Directory -Force -Path $folder | Out-Null
if (Test-Path $program) {
    # A repair may be running the old program. Windows cannot overwrite a running program but can
    # rename it, and the repair then goes on.
    Remove-Item "$program.old-*" -ErrorAction SilentlyContinue
    Move-Item $program "$program.old-$([DateTime]::UtcNow.Ticks)"
}
Copy-Item (Join-Path $PSScriptRoot 'ibmedic.exe') $program

& $program service install @Flags
if ($LASTEXITCODE -ne 0) { throw 'The service was not installed.' }
if (-not (Test-Path $config)) { Copy-Item (Join-Path $PSScriptRoot 'config.yaml') $config }

if ($AllowFrom.Count -gt 0) {
    Remove-NetFirewallRule -Name 'ibmedic' -ErrorAction SilentlyContinue
    New-NetFirewallRule -Name 'ibmedic' -DisplayName 'ibmedic' -Program $program `
        -Protocol TCP -RemoteAddress $AllowFrom | Out-Null
}
Restart-Service 'ibmedic'
