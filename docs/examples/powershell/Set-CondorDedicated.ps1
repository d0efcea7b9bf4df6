#Requires -Version 5.1
<#
.SYNOPSIS
Makes this host a dedicated resource of HTCondor, with condor-dedicated init.

.DESCRIPTION
Run it elevated. The parameters from Scheduler to ReserveAfter are init's flags. It returns init's JSON report as an
object, also with -WhatIf, and throws if init fails. -Verbose shows the lines that change.

.PARAMETER Package
The .zip for Windows, to unpack as InstallFolder first, unless that version is there. The report's `installed`
says whether it was unpacked. Without it the host must have the program.

.PARAMETER Force
Replaces a fragment that was edited, but also accepts a schedd that the collector does not know, and removes
the fragment from under running jobs.

.PARAMETER NoApply
Only writes the fragment, as for an image, or at boot before HTCondor has started.

.EXAMPLE
.\Set-CondorDedicated.ps1 -Scheduler submit.example.org -Group 'room 12' -WhatIf
#>
[CmdletBinding(SupportsShouldProcess = $true)]
param(
    # Windows PowerShell does not escape " or \ for a program. init accepts neither in a name.
    [ValidatePattern('^[^"\\]+$')] [string] $Scheduler,
    [ValidateSet('execute', 'submit', 'central-manager')] [string[]] $Role,
    [ValidateSet('opportunistic', 'prefer', 'dedicated')] [string] $Policy,
    [ValidateSet('keep', 'static', 'whole-machine')] [string] $Slots,
    [ValidatePattern('^[^"\\]+$')] [string] $Group,
    [int] $UnusedClaimTimeout,
    [bool] $Fifo,
    [ValidateSet('rules', 'all', 'health', 'none')] [string] $KeepStart,
    [bool] $Turns,
    [bool] $Planner,
    [string[]] $MaxCores,
    [string] $MaxTime,
    [string] $DefaultTime,
    [ValidateSet('quick', 'schedd', 'keep')] [string] $Timers,
    [int] $ReserveAfter,
    [string] $Package,
    [string] $InstallFolder = "$env:ProgramFiles\condor-dedicated",
    [switch] $Remove,
    [switch] $Force,
    [switch] $NoApply,
    [string] $Executable = 'condor-dedicated',
    [int] $Timeout = 30,
    [int] $Wait = 120
)
Set-StrictMode -Version 3
$ErrorActionPreference = 'Stop'

function Get-PackageVersion([string] $Zip) {
    $archive = [IO.Compression.ZipFile]::OpenRead($Zip)
    try {
        $entry = $archive.GetEntry('condor-dedicated/VERSION.txt')
        if (-not $entry) { throw "$Zip is not condor-dedicated's package for Windows" }
        [IO.StreamReader]::new($entry.Open()).ReadToEnd()
    } finally { $archive.Dispose() }
}

# It unpacks beside the folder and renames, so that a failure leaves the old version whole.
function Install-Zip([string] $Zip, [string] $Folder) {
    $draft = "$Folder.$([Guid]::NewGuid().ToString('N').Substring(0, 8))"
    $old = Join-Path $draft 'old'
    try {
        [IO.Compression.ZipFile]::ExtractToDirectory($Zip, $draft)
        if ([IO.Directory]::Exists($Folder)) { [IO.Directory]::Move($Folder, $old) }
        try { [IO.Directory]::Move((Join-Path $draft 'condor-dedicated'), $Folder) }
        catch {
            if ([IO.Directory]::Exists($old)) { [IO.Directory]::Move($old, $Folder) }
            throw
        }
    } finally { Remove-Item -LiteralPath $draft -Recurse -Force -Confirm:$false -ErrorAction SilentlyContinue }
}

$installed = $false
if ($Package) {
    Add-Type -AssemblyName System.IO.Compression.FileSystem
    $zip = Convert-Path -LiteralPath $Package
    $folder = $PSCmdlet.GetUnresolvedProviderPathFromPSPath($InstallFolder).TrimEnd('\', '/')
    $exe, $record = 'condor-dedicated.exe', 'VERSION.txt' | ForEach-Object { [IO.Path]::Combine($folder, $_) }
    $present = [IO.File]::Exists($record) -and [IO.Directory]::Exists("$folder/condor_mpirun.python")
    if (-not $present -and [IO.Directory]::Exists($folder) -and [IO.Directory]::GetFileSystemEntries($folder)) {
        throw "$folder holds something else than condor-dedicated; give a new folder as -InstallFolder"
    }
    $version = Get-PackageVersion $zip
    $installed = -not ($present -and [IO.File]::Exists($exe) -and [IO.File]::ReadAllText($record) -eq $version)
    if ($installed) {
        # -WhatIf cannot ask a program that it has not installed.
        if (-not $PSCmdlet.ShouldProcess($folder, "install $version")) { return [pscustomobject] @{ installed = $true } }
        Install-Zip $zip $folder
    }
    if (-not $PSBoundParameters.ContainsKey('Executable')) { $Executable = $exe }
}

$program = @(Get-Command -Name $Executable -CommandType Application)[0].Path
$flags = @(
    'init', '--format=json', "--timeout=$Timeout", "--wait=$Wait"
    if ($Scheduler) { "--scheduler=$Scheduler" }
    if ($Role) { "--role=$($Role -join ',')" }
    if ($Policy) { "--policy=$Policy" }
    if ($Slots) { "--slots=$Slots" }
    if ($Group) { "--group=$Group" }
    if ($PSBoundParameters.ContainsKey('UnusedClaimTimeout')) { "--unused-claim-timeout=$UnusedClaimTimeout" }
    if ($PSBoundParameters.ContainsKey('Fifo')) { if ($Fifo) { '--fifo' } else { '--no-fifo' } }
    if ($KeepStart) { "--keep-start=$KeepStart" }
    if ($PSBoundParameters.ContainsKey('Turns')) { if ($Turns) { '--turns' } else { '--no-turns' } }
    if ($PSBoundParameters.ContainsKey('Planner')) { if ($Planner) { '--planner' } else { '--no-planner' } }
    foreach ($cap in $MaxCores) { "--max-cores=$cap" }
    if ($MaxTime) { "--max-time=$MaxTime" }
    if ($DefaultTime) { "--default-time=$DefaultTime" }
    if ($Timers) { "--timers=$Timers" }
    if ($PSBoundParameters.ContainsKey('ReserveAfter')) { "--reserve-after=$ReserveAfter" }
    if ($Remove) { '--remove' }
    if ($Force) { '--force' }
    if (-not $NoApply) { '--reconfig' }
)

function Invoke-Init([string[]] $Arguments) {
    # init reports progress on stderr, which Windows PowerShell would take for a failure under 'Stop'.
    $ErrorActionPreference = 'Continue'
    $global:LASTEXITCODE = $null
    $lines = @(& $program @Arguments 2>&1)
    if ($global:LASTEXITCODE -ne 0) {
        $messages = $lines | Where-Object { $_ -isnot [string] } | ForEach-Object { $_.Exception.Message }
        throw "init failed with status ${global:LASTEXITCODE}: $($messages -join "`n")"
    }
    ($lines | Where-Object { $_ -is [string] }) -join "`n" | ConvertFrom-Json
}

$report = Invoke-Init ($flags + '--diff')
if ($report.diff) { Write-Verbose $report.diff }

# A daemon that lags behind the file counts too, so that this run finishes one that was cut short.
$steps = @(
    if ($report.changed) { if ($null -eq $report.settings) { 'remove' } else { 'write' } }
    if (-not $NoApply -and $report.needs -ne 'nothing') { $report.needs }
)
if ($report.changed -or $WhatIfPreference) {
    foreach ($one in $report.waivers) {
        Write-Warning "Waived for parallel jobs in $($one.setting), as $($one.why): $($one.clause)"
    }
}
if ($steps -and $PSCmdlet.ShouldProcess($report.path, $steps -join ' and ')) {
    $report = Invoke-Init $flags
    if (-not $NoApply -and $report.needs -eq 'restart') {
        Write-Warning 'The new slots need a restart of the startd, which waits until no job runs here'
    }
}

foreach ($one in $report.closures) { Write-Warning $one }
foreach ($one in $report.exposed_jobs) {
    Write-Warning "With this change, the site's policy could evict running job $($one.cluster)"
}
foreach ($one in $report.overrides) { Write-Warning "$($one.name) is overridden in $($one.place)" }
foreach ($one in $report.blocked_jobs) {
    $effect = if ($one.for_good) { 'can never start' } else { 'loses room on this host' }
    Write-Warning "With this change, queued job $($one.cluster) $effect"
}
foreach ($one in $report.not_verified) { Write-Warning "Not verified: $($one.what): $($one.why)" }
$report | Add-Member -NotePropertyName installed -NotePropertyValue $installed -PassThru
